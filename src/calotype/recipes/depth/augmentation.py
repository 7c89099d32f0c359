"""Random training crops, and input points drawn from a true depth map."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from calotype.recipes.depth.settings import DepthSettings

_ENHANCERS = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)


def draw_points(depth: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Return `depth` with only `count` of its measurements, or all if it has no more."""
    measured = np.flatnonzero(depth)
    chosen = random.choice(measured, min(count, len(measured)), replace=False)
    sparse = np.zeros(depth.shape, depth.dtype)
    sparse.flat[chosen] = depth.flat[chosen]
    return sparse


def smooth_noise(shape: tuple[int, ...], grain: float, random: np.random.Generator) -> np.ndarray:
    """Return noise of about unit spread, in blobs of `grain` pixels."""
    coarse = random.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain) + 2), np.float32)
    return np.array(Image.fromarray(1.5 * coarse).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def jitter(colour: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Change brightness, contrast and saturation by up to a fifth and hue by up to a tenth, in random order."""
    image = Image.fromarray(colour)
    for change in random.permutation(len(_ENHANCERS) + 1):
        if change < len(_ENHANCERS):
            image = _ENHANCERS[change](image).enhance(random.uniform(0.8, 1.2))
        else:
            hue, *rest = image.convert("HSV").split()
            turn = round(random.uniform(-0.1, 0.1) * 255)
            hue = hue.point([(level + turn) % 256 for level in range(256)])
            image = Image.merge("HSV", [hue, *rest]).convert("RGB")
    return np.array(image)


def collage(
    back: tuple[np.ndarray, np.ndarray], front: tuple[np.ndarray, np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Paste a random four-cornered piece of one (colour, depth) crop over another, nearer to the camera."""
    (colour, depth), (front_colour, front_depth) = back, front
    if not (depth.any() and front_depth.any()):
        return back
    stencil = Image.new("1", depth.shape[::-1])
    ImageDraw.Draw(stencil).polygon((random.uniform(-0.3, 1.3, (4, 2)) * stencil.size).ravel().tolist(), fill=1)
    piece = np.array(stencil)
    nearer = random.uniform(0.4, 0.9) * np.median(depth[depth > 0]) / np.median(front_depth[front_depth > 0])
    return np.where(piece[..., None], front_colour, colour), np.where(piece, front_depth * nearer, depth)


def ghost(colour: np.ndarray, other: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Let another picture show faintly on every surface, which makes edges in colour that are none in depth."""
    pattern = np.array(Image.fromarray(other).resize(colour.shape[1::-1], Image.Resampling.BILINEAR), np.float32) + 20
    pattern /= pattern.mean()
    return np.asarray((colour * pattern ** random.uniform(0.1, 0.7)).clip(0, 255), np.uint8)


class View:
    """One random mirror, rotation, zoom and crop of a frame. What lies outside the frame is zero."""

    def __init__(self, shape: tuple[int, ...], settings: DepthSettings, random: np.random.Generator) -> None:
        data = settings.data
        zoom = random.uniform(1, data.zoom)
        self.scale = zoom * (data.short_side or min(shape)) / min(shape)
        self.depth_factor = np.float32(math.exp(random.uniform(*np.log(sorted(data.depth_scale)))) / zoom)
        self.size = settings.crop_shape[::-1]
        frame, crop = np.array(shape[::-1]), np.array(self.size)
        centre = frame / 2
        if data.crop == "random":
            centre += random.uniform(-0.5, 0.5, 2) * np.maximum(frame - crop / self.scale, 0)
        angle = math.radians(random.uniform(-data.rotation, data.rotation))
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn * [random.choice([-1, 1]), 1] / self.scale
        self.to_frame = np.column_stack([linear, centre - linear @ crop / 2])
        """Takes (x, y, 1) in the crop to (x, y) in the frame."""

    def colour(self, pixels: np.ndarray) -> np.ndarray:
        image, to_frame = Image.fromarray(pixels), self.to_frame
        if self.scale < 1:  # `transform` alone would alias.
            size = max(round(image.width * self.scale), 1), max(round(image.height * self.scale), 1)
            to_frame = to_frame * np.divide(size, image.size)[:, None]
            image = image.resize(size, Image.Resampling.BILINEAR)
        return self._cut(image, to_frame, Image.Resampling.BILINEAR)

    def depth(self, metres: np.ndarray) -> np.ndarray:
        """Take the nearest reading, so that none is blended with a hole or across an edge."""
        cut = self._cut(Image.fromarray(metres), self.to_frame, Image.Resampling.NEAREST)
        cut *= self.depth_factor
        return cut

    def points(self, metres: np.ndarray) -> np.ndarray:
        """Move each point of a sparse map to one pixel, where resampling would double some and lose others."""
        rows, columns = np.nonzero(metres)
        places = np.stack([columns, rows]) + 0.5 - self.to_frame[:, 2:]
        x, y = np.floor(np.linalg.solve(self.to_frame[:, :2], places)).astype(int)
        inside = (x >= 0) & (x < self.size[0]) & (y >= 0) & (y < self.size[1])
        moved = np.zeros(self.size[::-1], np.float32)
        moved[y[inside], x[inside]] = metres[rows, columns][inside] * self.depth_factor
        return moved

    def _cut(self, image: Image.Image, to_frame: np.ndarray, resampling: Image.Resampling) -> np.ndarray:
        return np.array(image.transform(self.size, Image.Transform.AFFINE, tuple(to_frame.flat), resampling))
