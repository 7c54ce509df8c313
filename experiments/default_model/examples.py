"""Training scenes: a reference photo, rescaled and relit, with wires and foliage added.

Every edit that hides a wire also occurs beside and beneath wires, and drawn wires pass under
real crowns with no pasting at all, so a seam says nothing about the label.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from experiments.default_model.reference import Reference
from spanwatch.classic_cv.geometry import normals, rescale
from spanwatch.painting import band_pixels, paint_road, paint_wire, sagging_line, smooth_noise
from spanwatch.photos import read_photo

_CROP = 900


@dataclass
class Scene:
    image: np.ndarray
    centres: np.ndarray  # rows of (x, y, direction x, direction y, width)
    trees: np.ndarray
    unsure: np.ndarray
    unlabelled: np.ndarray  # near cables that have no outline
    foliage: np.ndarray  # how far leaves hide whatever wire is there, 0 to 1
    blocked: np.ndarray  # the same for anything that is not leaves


def load_scene(reference: Reference) -> Scene:
    """The photo as the detector sees it, with its labels."""
    photo = read_photo(reference.path)
    image, shape = photo.pixels, photo.pixels.shape[:2]
    scale = shape[1] / photo.width
    centres = reference.centre_points((photo.height, photo.width))
    centres[:, :2], centres[:, 4] = rescale(centres[:, :2], scale), centres[:, 4] * scale
    unlabelled = np.zeros(shape, np.uint8)
    for (point,) in reference.shapes("hidden_cable"):
        reach = np.array([shape[1], 0] if shape[1] > shape[0] else [0, shape[0]])
        ends = np.rint([point - reach, point + reach]).astype(np.int32)
        cv2.polylines(unlabelled, [ends], False, 1, 60)  # they run along the photo's long side
    trees, unsure = (reference.mask(label, shape, scale) for label in ("tree", "unsure"))
    blank = np.zeros(shape, np.float32)
    return Scene(image, centres, trees, unsure, unlabelled > 0, blank, blank)


def edited(scene: Scene, rng: np.random.Generator, drawn: bool = True) -> Scene:
    """A random variation; with `drawn` it also gains wires, bars and look-alikes."""
    scene = reframed(scene, rng)
    scene.image = scene.image.astype(np.float32)
    sources = _foliage_sources(scene)
    if drawn and rng.random() < 0.3:
        _draw_road(scene, rng)
    for _ in range(rng.integers(3)):
        _paste_foliage(scene, sources, rng, on_wire=False)
    for _ in range(rng.choice([0, 0, 0, 1, 2]) if drawn else 0):
        _draw_lookalike(scene, rng)
    for _ in range(rng.choice([0, 0, 1, 1, 2]) if drawn else 0):
        _draw_wire(scene, rng)
    for _ in range(rng.choice([0, 1, 2, 3])):
        _paste_foliage(scene, sources, rng, on_wire=True)
    if drawn and rng.random() < 0.3:
        _draw_crossarm(scene, rng)
    scene.image = relit(scene.image, rng)
    return scene


def reframed(scene: Scene, rng: np.random.Generator) -> Scene:
    """A random crop at a random scale."""
    height, width = scene.image.shape[:2]
    widest = np.percentile(scene.centres[:, 4], 90) if len(scene.centres) else 1
    scale = min(np.exp(rng.uniform(np.log(0.5), np.log(2.2))), max(1.0, 30 / widest))
    scale = 1.0 if rng.random() < 0.25 else scale
    size = np.minimum((width, height), int(_CROP / scale))
    corner = rng.integers(0, np.array([width, height]) - size + 1)
    window = np.s_[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    target = tuple(np.rint(size * scale).astype(int).tolist())
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = cv2.resize(scene.image[window], target, interpolation=method)
    trees, unsure, unlabelled = (
        cv2.resize(mask[window].astype(np.uint8), target, interpolation=cv2.INTER_NEAREST) > 0
        for mask in (scene.trees, scene.unsure, scene.unlabelled)
    )
    centres = scene.centres.copy()
    centres[:, :2] = rescale(centres[:, :2] - corner, np.array(target) / size)
    centres[:, 4] *= scale
    blank = np.zeros(trees.shape, np.float32)
    return Scene(
        image, _in_frame(centres, trees.shape), trees, unsure, unlabelled, blank, blank.copy()
    )


def relit(image: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """Another camera on another day: exposure, colour, haze, blur, noise and JPEG."""
    saturation = np.exp(rng.normal(0, 0.25 * strength))
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    mix *= np.exp(rng.normal(0, 0.04 * strength, (3, 1)) + rng.normal(-0.05, 0.22) * strength)
    image = cv2.transform(image.astype(np.float32), mix)
    if rng.random() < 0.15 * strength:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.4))
    elif rng.random() < 0.12 * strength:
        dx, dy = rng.integers(-3, 4, 2).tolist()
        streak = cv2.line(np.zeros((7, 7), np.float32), (3 - dx, 3 - dy), (3 + dx, 3 + dy), 1)
        image = cv2.filter2D(image, -1, streak / streak.sum())
    if rng.random() < 0.2:
        image += rng.uniform(1, 5) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    tone = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2 * strength))
    haze = rng.uniform(0, 0.45) if rng.random() < 0.2 * strength else 0
    table = np.rint(255 * tone * (1 - haze) + 200 * haze).astype(np.uint8)
    image = cv2.LUT(cv2.convertScaleAbs(cv2.max(image, 0)), table)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 99))]
    coded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), quality)[1]
    return cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB)


def wire_mask(scene: Scene, margin: float) -> np.ndarray:
    mask = np.zeros(scene.trees.shape, np.uint8)
    discs = scene.centres[::2, [0, 1, 4]] * (1, 1, 0.5) + (0, 0, margin)
    for x, y, radius in np.rint(discs).astype(int).tolist():
        cv2.circle(mask, (x, y), radius, 1, -1)
    return mask > 0


def _in_frame(centres: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return centres[
        ((centres[:, :2] >= 0) & (centres[:, :2] <= (shape[1] - 1, shape[0] - 1))).all(1)
    ]


def _foliage_sources(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The unedited pixels, and how far each lies inside a crown and clear of wires."""
    free = scene.trees & ~wire_mask(scene, 4) & ~scene.unlabelled
    room = cv2.distanceTransform(np.pad(free, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    return scene.image.copy(), room


def _leafy_alpha(pixels: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Opacity of a crown's rim, `depth` px inside it: bright leaves reach out furthest."""
    grey = cv2.GaussianBlur(pixels[..., 1], (0, 0), 1.5)
    leaves = (grey - grey.mean()) / (grey.std() + 1) * rng.choice([0, 2, 4])
    ragged = depth + leaves + smooth_noise(grey.shape, rng.uniform(6, 25), rng) * rng.uniform(0, 4)
    return np.clip(ragged / rng.choice([1, 1, 3, 6]) + 0.5, 0, 1).astype(np.float32)


def _paste_foliage(
    scene: Scene, sources: tuple[np.ndarray, np.ndarray], rng: np.random.Generator, on_wire: bool
) -> None:
    pixels, room = sources
    half = int(min(np.exp(rng.uniform(np.log(20), np.log(110))), room.max() - 1))
    if half < 18 or (on_wire and not len(scene.centres)):
        return
    sy, sx = np.unravel_index(rng.choice(np.flatnonzero(room > half)), room.shape)
    patch = np.rot90(pixels[sy - half : sy + half, sx - half : sx + half], int(rng.integers(4)))
    if len(scene.centres):
        spots = np.rint(scene.centres[:, :2]).astype(int)
        chance = 0.1 + scene.trees[spots[:, 1], spots[:, 0]]
        spread = half * (0.2 if on_wire else 0.8)
        x, y = np.rint(rng.choice(spots, p=chance / chance.sum()) + rng.normal(0, spread, 2))
    else:
        x, y = rng.integers(0, room.shape[::-1])
    radius = np.hypot(*np.meshgrid(*[np.arange(-half, half) + 0.5] * 2))
    alpha = _leafy_alpha(patch, half - 7 - radius, rng) * (radius < half)
    move = np.array([[1, 0, x - half], [0, 1, y - half]], float)
    alpha, patch = (cv2.warpAffine(a, move, room.shape[::-1]) for a in (alpha, patch.copy()))
    if on_wire:
        scene.foliage = np.maximum(scene.foliage, alpha)
    else:
        alpha *= 1 - cv2.blur(wire_mask(scene, 0.5).astype(np.float32), (3, 3))
    where = np.nonzero(alpha > 0)
    scene.image[where] += alpha[where][:, None] * (patch[where] - scene.image[where])
    scene.trees = scene.trees | (alpha > 0.5)


def _random_line(shape: tuple[int, ...], rng: np.random.Generator, length: float) -> np.ndarray:
    middle, angle = rng.uniform(0.05, 0.95, 2) * shape[1::-1], rng.uniform(0, np.pi)
    half = np.array([np.cos(angle), np.sin(angle)]) * length / 2
    return sagging_line(middle - half, middle + half, rng.normal(0, 0.006) * length)


def _draw_wire(scene: Scene, rng: np.random.Generator) -> None:
    shape = scene.trees.shape
    line = _random_line(shape, rng, 2 * max(shape))
    width = (
        np.exp(rng.uniform(np.log(1), np.log(12))) if rng.random() < 0.65 else rng.uniform(9, 27)
    )
    # Half are as bright as the ground, and stand out only by being smooth and grey.
    level = (
        rng.uniform(15, 250) if rng.random() < 0.5 else scene.image.mean() * rng.uniform(0.9, 1.5)
    )
    colour = level * (1 + rng.normal(0, 0.03) + np.array([-1, 0, 1]) * rng.normal(0.03, 0.04))
    opacity = np.ones(shape, np.float32)
    real = wire_mask(scene, 8)
    kind = rng.random()
    if kind < 0.45 and scene.trees.any():
        depth = cv2.distanceTransform((scene.trees & ~real).astype(np.uint8), cv2.DIST_L2, 3)
        tall = 40 * (smooth_noise(shape, rng.uniform(60, 350), rng) - rng.uniform(-0.4, 0.8))
        cover = _leafy_alpha(scene.image, np.minimum(depth - 7, tall / 2) * 2, rng)
        cover *= ~wire_mask(scene, 4)
        opacity -= cover
        near = band_pixels(shape, line, 7 * width + 14)[0]
        scene.foliage[near] = np.maximum(scene.foliage[near], cover[near])
    elif 0.45 < kind < 0.52:  # fading out of sight is not being covered
        opacity = np.clip(0.7 + 0.5 * smooth_noise(shape, 350, rng), 0, 1)
        near = band_pixels(shape, line, 7 * width + 14)[0]
        scene.blocked[near] = np.maximum(scene.blocked[near], ((1 - opacity) * ~real)[near])
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        paint_wire(scene.image, line, width, colour * rng.uniform(0.9, 1.1), rng, opacity)
        along = normals(line)[:, ::-1] * (1, -1)
        points = _in_frame(np.column_stack([line, along, np.full(len(line), width)]), shape)
        scene.centres = np.concatenate([scene.centres, points])
        # The wires of a bundle touch, or draw slowly apart.
        spacing, (first, last) = width * rng.choice([1, 1.2, 1.6, 3]), rng.uniform(0, 6, 2)
        gaps = spacing + np.linspace(first, last, len(line))
        line = line + normals(line) * gaps[:, None]


def _draw_road(scene: Scene, rng: np.random.Generator) -> None:
    shape = scene.trees.shape
    road = paint_road(
        scene.image, _random_line(shape, rng, 2.5 * max(shape)), rng.uniform(70, 300), rng
    )
    x, y = np.rint(scene.centres[:, :2]).astype(int).T
    scene.centres, scene.trees = scene.centres[~road[y, x]], scene.trees & ~road


def _draw_lookalike(scene: Scene, rng: np.random.Generator) -> None:
    """A shadow or worn paint: long and straight, but the ground's texture shows through."""
    shape = scene.trees.shape
    line = _random_line(shape, rng, rng.uniform(150, 2 * max(shape)))
    width, is_shadow = rng.uniform(4, 30), rng.random() < 0.5
    pixels, _, offset = band_pixels(shape, line, width / 2 + 6)
    rough = smooth_noise(shape, 3, rng)[pixels]
    blur = rng.uniform(3, 8) if is_shadow else 1.5
    alpha = np.clip((width / 2 - np.abs(offset) + 0.4 * rough) / blur + 0.5, 0, 1)
    alpha = (alpha * ~(scene.trees | wire_mask(scene, 0))[pixels])[:, None]
    if is_shadow:
        scene.image[pixels] *= 1 - alpha * rng.uniform(0.25, 0.6) * np.array([1, 0.95, 0.85])
    else:
        paint = np.array([235, 235, 230] if rng.random() < 0.6 else [230, 195, 70])
        wear = np.clip(rng.uniform(0.35, 0.8) + rng.uniform(0.06, 0.2) * rough, 0, 1)[:, None]
        scene.image[pixels] += alpha * wear * (paint - scene.image[pixels])


def _draw_crossarm(scene: Scene, rng: np.random.Generator) -> None:
    """A short, thick bar above a wire, which hides it without any foliage."""
    if not len(scene.centres):
        return
    x, y, dx, dy, wire_width = rng.choice(scene.centres)
    angle = np.arctan2(dy, dx) + rng.uniform(0.6, 2.5)
    width = rng.uniform(10, 35) + 2 * wire_width
    half = np.array([np.cos(angle), np.sin(angle)]) * width * rng.uniform(1.5, 3.5)
    line = sagging_line(np.array([x, y]) - half, np.array([x, y]) + half, 0)
    colour = rng.uniform(40, 220) * (1 + np.array([1, 0, -1]) * rng.normal(0.03, 0.1))
    paint_wire(scene.image, line, width, colour, rng)
    pixels = band_pixels(scene.trees.shape, line, width / 2)[0]
    scene.blocked[pixels], scene.foliage[pixels] = 1, 0
