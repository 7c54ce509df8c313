"""Generated views of a power-line corridor from above, for the demo and for tests."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from spanwatch.painting import paint_road, paint_wire, sagging_line, smooth_noise

WIDTH, HEIGHT = 900, 600
_GROUNDS = ((150, 140, 95), (128, 142, 88), (165, 140, 110))
_LEAVES = ((105, 125, 62), (88, 118, 66), (128, 128, 66))


@dataclass(frozen=True, eq=False)
class CorridorScene:
    """An RGB image, its wires' centre lines, and (x, y, radius) of the trees at the wires."""

    image: np.ndarray
    wires: list[np.ndarray]
    trees: list[tuple[float, float, float]]


def corridor_scene(kind: str, seed: int = 0, wires: bool = True) -> CorridorScene:
    """`kind` is "covering", "crossing", "adjacent", or "nothing"."""
    rng = np.random.default_rng(seed)
    image = _ground(rng)
    if rng.random() < 0.6:
        x = rng.choice([70, WIDTH - 70])
        paint_road(
            image,
            sagging_line(np.array([x - 60, -200]), np.array([x + 60, HEIGHT + 200]), 25),
            120,
            rng,
        )
    rise, middle = rng.uniform(-70, 70), rng.uniform(0.36, 0.44) * HEIGHT
    lines = [
        sagging_line(
            np.array([-20, middle + gap - rise]), np.array([WIDTH + 20, middle + gap + rise]), 5
        )
        for gap in (-55, 0, 55)
    ]
    x, y = lines[-1][int(rng.uniform(0.4, 0.6) * WIDTH)]
    tree = {
        "covering": (x, y + 30, 150),
        "crossing": (x, y - 25, 160),
        "adjacent": (x, y + 185, 165),
    }
    trees: list[tuple[float, float, float]] = [tree[kind]] if kind in tree else []
    for crown in trees or [(x, HEIGHT + 20, 120)]:
        _paint_crown(image, *crown, rng)
    lines = lines if wires else []
    for line in lines:
        paint_wire(image, line, 5, np.array([205, 208, 214]), rng)
    if kind == "covering":
        _paint_crown(image, x, y + 15, 48, rng, casts_shadow=False)
    return CorridorScene(np.clip(image, 0, 255).astype(np.uint8), lines, trees)


def _ground(rng: np.random.Generator) -> np.ndarray:
    shape = (HEIGHT, WIDTH)
    first, second = np.array(_GROUNDS, np.float32)[rng.permutation(len(_GROUNDS))[:2]]
    mix = np.clip(
        0.5 + 0.3 * smooth_noise(shape, 200, rng) + 0.15 * smooth_noise(shape, 25, rng), 0, 1
    )
    light = 1 + sum(
        spread * smooth_noise(shape, size, rng)
        for size, spread in ((1.3, 0.05), (5, 0.03), (40, 0.02))
    )
    return (first + mix[..., None] * (second - first)) * np.expand_dims(light, 2)


def _paint_crown(
    image: np.ndarray,
    x: float,
    y: float,
    radius: float,
    rng: np.random.Generator,
    casts_shadow: bool = True,
) -> None:
    """Clumps of leaves, dark beneath and lit from the upper left."""

    def scattered(count: int, reach: float) -> np.ndarray:
        turn, far = rng.uniform(0, 2 * np.pi, count), reach * np.sqrt(rng.random(count))
        return np.column_stack([far * np.cos(turn), far * np.sin(turn)])

    if casts_shadow:
        shadow = cv2.circle(
            np.zeros(image.shape[:2], np.float32),
            (int(x + 14), int(y + 10)),
            int(radius - 8),
            0.6,
            -1,
        )
        image *= 1 - cv2.GaussianBlur(shadow, (0, 0), 7)[..., None]
    colour = np.array(_LEAVES[int(x) % len(_LEAVES)])
    cv2.circle(image, (int(x), int(y)), int(0.85 * radius), (0.2 * colour).tolist(), -1)
    for clump in scattered(int(radius**2 / 130), radius - 14) + np.array([x, y]):
        tone = rng.uniform(0.55, 1.2)
        for number, leaf in enumerate(scattered(55, 20)):
            lit = tone * (0.25 + number / 55) * (1 - leaf.sum() / 70) * rng.uniform(0.8, 1.2)
            centre, paint = (
                np.rint(clump + leaf).astype(int).tolist(),
                lit * (colour + rng.normal(0, 4, 3)),
            )
            cv2.ellipse(
                image,
                centre,
                (int(rng.integers(2, 5)), int(rng.integers(1, 3))),
                rng.uniform(0, 180),
                0,
                360,
                paint.tolist(),
                -1,
            )
