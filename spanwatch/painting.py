"""Paint wires and textures, for generated scenes and for training examples."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.classic_cv.geometry import normals, resampled


def smooth_noise(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit spread whose blotches are `size` px across."""
    coarse = rng.standard_normal((int(shape[0] / size) + 2, int(shape[1] / size) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def sagging_line(start: np.ndarray, end: np.ndarray, sag: float) -> np.ndarray:
    """A parabola with a point every pixel, `sag` px off its chord in the middle."""
    share = np.linspace(0, 1, 50)[:, None]
    chord = start + share * (end - start)
    curve = chord + 4 * sag * share * (1 - share) * normals(chord)
    return resampled(curve, 1)


def band_pixels(
    shape: tuple[int, ...], line: np.ndarray, reach: float
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]:
    """Pixels near a gently curved line: their index, nearest line point and offset across."""
    mask = np.zeros(shape[:2], np.uint8)
    corners = np.rint(np.concatenate([line[::20], line[-1:]])).astype(np.int32)
    cv2.polylines(mask, [corners], False, 1, int(2 * reach) + 1)
    y, x = np.divmod(np.flatnonzero(mask.view(bool)), shape[1])
    points, chord = np.column_stack([x, y]), line[-1] - line[0]
    along = np.searchsorted(line[:-1] @ chord, points @ chord)
    return (y, x), along, np.einsum("ij,ij->i", points - line[along], normals(line)[along])


def paint_wire(
    image: np.ndarray,
    line: np.ndarray,
    width: float,
    colour: np.ndarray,
    rng: np.random.Generator,
    opacity: np.ndarray | None = None,
) -> None:
    """Paint a lit, stranded cylinder on a float RGB image; `opacity` is per image pixel."""
    pixels, along, offset = band_pixels(image.shape, line, width / 2 + 2)
    alpha = np.clip((width / 2 - np.abs(offset)) / rng.uniform(1, 2) + 0.5, 0, 1)
    if opacity is not None:
        alpha = alpha * opacity[pixels]
    place = np.clip(2 * offset / width, -1, 1)
    glint = np.exp(-(((place - rng.uniform(-0.7, 0.7)) / rng.uniform(0.3, 1.2)) ** 2))
    strands = np.sin((along + 3 * offset) * 6 / max(width, 4)) * rng.uniform(0, 0.05)
    drift = np.sin(along / rng.uniform(60, 300) + rng.uniform(0, 6)) * rng.uniform(0, 0.12)
    shade = 1 + rng.choice([0.15, 0.4, 0.7, 1.0]) * (glint - 0.6) + strands + drift
    paint = shade[:, None] * colour + rng.normal(0, 1.5, (len(along), 1))
    image[pixels] += alpha[:, None] * (paint - image[pixels])


def paint_road(
    image: np.ndarray, line: np.ndarray, width: float, rng: np.random.Generator
) -> np.ndarray:
    """Paint a road with kerbs, joints and markings on a float RGB image. Returns its mask."""
    pixels, along, offset = band_pixels(image.shape, line, width / 2 + 2)
    grain = smooth_noise(image.shape, rng.uniform(1.5, 3), rng)[pixels]
    blotches = smooth_noise(image.shape, rng.uniform(8, 30), rng)[pixels]
    soft, roughness = rng.uniform(1, 2.5), rng.uniform(0.1, 0.5)

    def band(centre: float, size: float, ragged: float = 1) -> np.ndarray:
        inside = size / 2 - np.abs(offset - centre + ragged * roughness * (grain + blotches) / 2)
        return np.clip(inside / soft + 0.5, 0, min(1, size))

    def joints(place: np.ndarray, spacing: float) -> np.ndarray:
        return np.clip(1.2 - np.abs(place % spacing - spacing / 2), 0, 1)

    tone = np.full(len(along), rng.uniform(40, 205))
    if rng.random() < 0.35:  # slabs or paving
        spacing = np.exp(rng.uniform(np.log(12), np.log(200)))
        rows = (offset + 0.3 * roughness * blotches) / spacing
        lines = np.maximum(
            joints(rows * spacing, spacing), joints(along, spacing * rng.uniform(1, 2))
        )
        tone *= 1 - rng.uniform(0.15, 0.6) * lines * (1 + 0.3 * blotches)
    yellow = np.zeros(len(along))
    for _ in range(rng.choice([0, 0, 1, 2]) if tone.mean() < 150 else 0):
        centre, size = rng.uniform(-0.4, 0.4) * width, rng.uniform(4, 24)
        marking = np.maximum(
            band(centre, size), band(centre + 2 * size, size) * (rng.random() < 0.3)
        )
        marking *= np.clip(
            rng.uniform(0.75, 1.05) + rng.uniform(0.04, 0.15) * (grain + blotches), 0, 1
        )
        marking *= along % (20 * size) < rng.choice([10, 20]) * size
        tone += marking * (rng.uniform(165, 240) - tone)
        yellow += marking * (rng.random() < 0.35)
    for side in (-1, 1):
        size = rng.uniform(4, 24)
        gutter = band(side * (width / 2 - size), rng.uniform(1.5, 12), rng.choice([1, 6]))
        tone *= 1 - rng.uniform(0, 0.5) * gutter
        stone = rng.uniform(110, 235) * (1 - rng.uniform(0, 0.4) * joints(along, 6 * size))
        tone += band(side * (width - size) / 2, size) * (rng.random() < 0.85) * (stone - tone)
    tone *= 1 + rng.uniform(0.005, 0.05) * grain + rng.uniform(0.005, 0.05) * blotches
    tint = 1 + np.array([1, 0, -1]) * rng.normal(0.01, 0.04) - yellow[:, None] * (0, 0.17, 0.6)
    alpha = band(0, width, rng.choice([1, 5]))
    image[pixels] += alpha[:, None] * (tone[:, None] * tint - image[pixels])
    mask = np.zeros(image.shape[:2], bool)
    mask[pixels] = alpha > 0.5
    return mask
