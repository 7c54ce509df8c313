"""Clean up an image before it is described. Each step takes and returns RGB uint8."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np


def mean_grey(image: np.ndarray) -> np.ndarray:
    """The mean of the three channels, in all three."""
    return cv2.transform(image, np.full((3, 3), 1 / 3))


def luma_grey(image: np.ndarray) -> np.ndarray:
    """0.299 R + 0.587 G + 0.114 B, in all three channels."""
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def wavelet_denoise(
    image: np.ndarray, mode: Literal["soft", "hard"] = "soft", levels: int = 3
) -> np.ndarray:
    """Threshold the wavelet details, with the noise level estimated from the finest.

    Soft thresholds are set for each band (BayesShrink); the hard one is three times the noise.
    """
    import pywt

    levels = max(1, min(levels, pywt.dwt_max_level(min(image.shape[:2]), "sym4")))
    coarse, *bands = pywt.wavedec2(image.astype(np.float32), "sym4", level=levels, axes=(0, 1))
    noise = float(np.median(np.abs(bands[-1][2]))) / 0.6745

    def shrunk(band: np.ndarray) -> np.ndarray:
        signal = np.sqrt(max(float(np.mean(band**2)) - noise**2, 1e-6))
        limit = noise**2 / signal if mode == "soft" else 3 * noise
        return pywt.threshold(band, limit, mode) if limit else band

    clean = pywt.waverec2([coarse, *(tuple(map(shrunk, b)) for b in bands)], "sym4", axes=(0, 1))
    return _bytes(clean[: image.shape[0], : image.shape[1]])


def motion_kernel(length: float, angle: float) -> np.ndarray:
    """The blur of moving `length` px at `angle` degrees clockwise from the x axis."""
    y, x = np.mgrid[-int(length) : int(length) + 1, -int(length) : int(length) + 1]
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    along = np.clip(length / 2 + 0.5 - np.abs(x * cos + y * sin), 0, 1)
    kernel = along * np.clip(1 - np.abs(y * cos - x * sin), 0, 1)
    return (kernel / kernel.sum()).astype(np.float32)


def wiener_deblur(
    image: np.ndarray, length: float = 9, angle: float = 0, noise: float = 0.02
) -> np.ndarray:
    """Undo a known motion blur; `noise` is the noise-to-signal power ratio."""
    from scipy import fft

    kernel = motion_kernel(length, angle)
    pad, half = 2 * len(kernel), len(kernel) // 2
    size = [fft.next_fast_len(side + 2 * pad, real=True) for side in image.shape[:2]]
    rims = [(pad, size[k] - image.shape[k] - pad) for k in (0, 1)]
    padded = np.pad(image.astype(np.float32), [*rims, (0, 0)], "reflect")
    blur = fft.rfft2(kernel, size)[..., None]
    inverse = blur.conj() * (1 + noise) / (np.abs(blur) ** 2 + noise)
    sharp = fft.irfft2(fft.rfft2(padded, size, axes=(0, 1)) * inverse, size, axes=(0, 1))
    return _bytes(sharp[pad - half :, pad - half :][: image.shape[0], : image.shape[1]])


def auto_levels(image: np.ndarray) -> np.ndarray:
    """Take off the veil of haze, by which even the darkest spots are lit, and even the exposure.

    Both go only part of the way, or the grain of bare asphalt would be blown up into foliage.
    """
    step = max(image.shape) // 160 + 1
    sample = np.ascontiguousarray(image[::step, ::step])
    darkest = np.minimum.reduce(cv2.split(sample)).ravel()
    veil = max(0, int(np.partition(darkest, rank := len(darkest) // 2000)[rank]) - 22)
    gain = (100 / max(np.mean(cv2.mean(sample)[:3]) - veil, 8)) ** 0.65
    return cv2.LUT(image, _bytes((np.arange(256) - veil) * gain))


def even_light(image: np.ndarray) -> np.ndarray:
    """Brighten shade and dim glare, keeping colours and fine contrast."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    size = [max(1, round(64 * side / max(grey.shape))) for side in grey.shape[::-1]]
    light = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    gain = (132 / (cv2.GaussianBlur(light, (0, 0), 4) + 4)) ** 0.75
    return cv2.multiply(image, cv2.resize(cv2.merge([gain] * 3), grey.shape[::-1]), dtype=cv2.CV_8U)


def retinex(image: np.ndarray, scales: tuple[float, ...] = (15, 80, 250)) -> np.ndarray:
    """Multi-scale Retinex on brightness: even out the light and keep the hues."""
    light = mean_grey(image)[..., 0].astype(np.float32) + 1
    reflectance = np.log(light)
    for sigma in scales:
        step = max(1.0, sigma / 4)  # a wide blur loses nothing on a small copy
        size = [max(1, round(side / step)) for side in light.shape[::-1]]
        small = cv2.resize(light, size, interpolation=cv2.INTER_AREA)
        surround = cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), light.shape[::-1])
        reflectance -= np.log(surround) / len(scales)
    return _bytes(image * (128 * np.exp(reflectance) / light)[..., None])


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


STEPS: dict[str, Callable[..., np.ndarray]] = {
    step.__name__: step
    for step in (
        mean_grey,
        luma_grey,
        wavelet_denoise,
        wiener_deblur,
        auto_levels,
        even_light,
        retinex,
    )
}
