"""Shaken photos made from sharp ones.

Images are float32 H x W x 3, in 0..255 unless they are light. A path is N x 2 rows and columns, evenly spaced in time.
"""

import io
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from calotype.recipes.deblur.shake.kernels import convolve, path_kernel

_MOMENTS = 160
_SHORTEST = 3
_SHARP_SHARE = 0.08
_GAMMAS = 1.0, 2.2


class Shaken(NamedTuple):
    """Arrays in a sample, and tensors in a batch. Kernels are 1 x K x K, and numbers 1 x 1 x 1."""

    blurred: Any
    sharp: Any
    kernel: Any
    """The true one, in the middle of the frame."""
    misjudged: Any
    """The kernel, as a good estimate might have it."""
    gamma: Any
    """A guess at the camera's response."""
    guidance: Any
    """How far the estimator is led towards `misjudged` at each scale, so that it also practises the last touches."""
    estimated: Any
    """Whether the restorer is to get the estimator's kernel, and not `misjudged`."""


def simulate(scene: np.ndarray, longest: int, random: Generator) -> Shaken:
    """Photograph `scene` with a shake of up to `longest` pixels. The images lose `longest // 2` on every side."""
    radius = longest // 2
    gamma = np.clip(random.uniform(0.7, 2.5), *_GAMMAS)
    light = _relit((scene / 255) ** np.float32(gamma), random)
    path = camera_path(_log_uniform(_SHORTEST, longest, random) ** 0.7 * longest**0.3, random)
    sharp = light[radius:-radius, radius:-radius]
    if random.random() < _SHARP_SHARE:
        path, softness, blurred = 0 * path, 0.0, sharp
    else:
        softness = random.uniform(0, 0.6)
        blurred = _exposed(light, path, radius, softness, random)
    blurred, sharp = (255 * each.clip(0, 1) ** np.float32(1 / gamma) for each in (blurred, sharp))
    blurred = developed(blurred, random)
    if random.random() < 0.15:
        blurred, sharp = (each.mean(2, keepdims=True).repeat(3, 2) for each in (blurred, sharp))
    guessed = np.clip(gamma + random.normal(0, 0.35), *_GAMMAS)
    guidance = random.uniform(0.5, 1) if random.random() < 0.25 else 0
    kernels = _kernel(path, radius, softness)[None], _misjudged(path, radius, random)[None]
    numbers = np.array([guessed, guidance], np.float32).reshape(2, 1, 1, 1)
    return Shaken(blurred, sharp, *kernels, numbers[0], numbers[1], np.bool_(random.random() < 0.45))


def camera_path(length: float, random: Generator) -> np.ndarray:
    """A hand's tremor on top of a steady drift, `length` pixels across."""
    velocity = _wander(random, smoothness=_log_uniform(0.03, 0.5, random)) + random.normal(0, 1, 2) * random.random()
    path = velocity.cumsum(0)
    scaled: np.ndarray = (path - path.mean(0)) * length / np.ptp(path, axis=0).max()
    return scaled


def developed(image: np.ndarray, random: Generator) -> np.ndarray:
    """Add a sensor's noise, round to 8 bits, and often compress."""
    noise = random.standard_normal(image.shape, np.float32)
    if random.random() < 0.3:  # Demosaicing and noise reduction leave a coarser, greyer grain.
        noise = 1.5 * _softened(noise + noise.mean(2, keepdims=True), random.uniform(0.5, 0.8))
    level = _log_uniform(0.4, 3 if random.random() < 0.7 else 10, random)
    pixels = (image + level * noise).round().clip(0, 255).astype(np.uint8)
    if random.random() < 0.45:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=int(100 - _log_uniform(3, 40, random)))
        pixels = np.asarray(Image.open(file))
    return np.asarray(pixels, np.float32)


def _relit(light: np.ndarray, random: Generator) -> np.ndarray:
    """Vary the lens's softness and the exposure, and light some scenes with lamps far brighter than white."""
    if random.random() < 0.3:
        light = _softened(light, random.uniform(0.4, 1.1))
    if random.random() < 0.2:
        light = light * np.float32(_log_uniform(0.3, 2.5, random))
    if random.random() < 0.12:
        lamps = np.zeros_like(light)
        for row, column in random.integers(len(light), size=(random.integers(1, 10), 2)):
            lamps[row, column] = _log_uniform(10, 2000, random) * random.uniform(0.4, 1, 3)
        light = light * np.float32(random.uniform(0.1, 1)) + _softened(lamps, random.uniform(0.7, 2.5))
    return light


def _exposed(light: np.ndarray, path: np.ndarray, radius: int, softness: float, random: Generator) -> np.ndarray:
    """Blur by a path that changes across the frame: slowly as the camera turns, or at the edge of a nearer thing."""
    side = len(light) - 2 * radius
    across = np.linspace(-1, 1, side, dtype=np.float32)
    angle = random.uniform(0, 2 * np.pi)
    ramp = np.float32(np.cos(angle)) * across + np.float32(np.sin(angle)) * across[:, None]
    if random.random() < 0.12:
        paths = path, path @ (random.uniform(0, 1.3) * np.eye(2) + random.normal(0, 0.3, (2, 2)))
        share = (8 * (ramp - random.uniform(0, 0.8))).clip(0, 1)
    else:
        change = path @ random.normal(0, _log_uniform(0.005, 0.15, random), (2, 2))
        paths, share = (path - change, path + change), (ramp / 2 + 0.5).clip(0, 1)
    first, second = (convolve(light, _kernel(each, radius, softness)) for each in paths)
    blurred: np.ndarray = first + share[..., None] * (second - first)
    return blurred


def _misjudged(path: np.ndarray, radius: int, random: Generator) -> np.ndarray:
    """The path's kernel, a little bent, uneven, thick and cluttered, and without its faintest parts."""
    error = _log_uniform(0.1, 0.7, random)
    bend = _wander(random, smoothness=0.08) * error * (0.25 + 0.015 * np.ptp(path, axis=0).max())
    kernel = _kernel(path + bend - bend.mean(0), radius, random.uniform(0.1, 0.5 + 0.4 * error))
    unevenness, clutter = (_softened(each, 0.8) for each in random.standard_normal((2, *kernel.shape), np.float32))
    nearby = np.sqrt(_softened(kernel, 3) * kernel.max())
    kernel = kernel * np.exp(error * unevenness) + 0.2 * error * clutter * nearby
    kernel *= kernel > random.uniform(0, 0.1) * error * kernel.max()
    normalised: np.ndarray = kernel / kernel.sum()
    return normalised


def _kernel(path: np.ndarray, radius: int, softness: float) -> np.ndarray:
    kernel = _softened(path_kernel(path.clip(-radius, radius), radius), softness)
    normalised: np.ndarray = kernel / kernel.sum()
    return normalised


def _wander(random: Generator, smoothness: float) -> np.ndarray:
    """Two smooth random signals of unit spread, which forget themselves over that share of the exposure."""
    frequencies = random.normal(0, 1 / smoothness, (8, 1, 2))
    phases = frequencies * np.linspace(0, 1, _MOMENTS)[:, None] + random.uniform(0, 2 * np.pi, (8, 1, 2))
    signals: np.ndarray = np.cos(phases).sum(0) / 2
    return signals


def _softened(image: np.ndarray, sigma: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    softened: np.ndarray = gaussian_filter(image, sigma, axes=(0, 1))
    return softened


def _log_uniform(low: float, high: float, random: Generator) -> float:
    return float(low * (high / low) ** random.random())
