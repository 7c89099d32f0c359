"""A small generator that only warps its source, so that it starts as a copy and learns in minutes.

Pose is a few points that it learns to place on the face and its outline. Expression is read from the face once
those points have set it upright, which keeps it blind to pose.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.reenact.moves import pairs, positions, sample, times
from calotype.recipes.reenact.networks.base import Generator, Portrait
from calotype.recipes.reenact.networks.settings import NetworkSettings

# The right half of each set. A turning head slides its face within its outline, so both need points.
_FACE_POINTS = [(0.15, -0.4), (0.2, -0.05), (0.3, 0.3)]
_OUTLINE_POINTS = [(0.2, -0.75), (0.5, -0.5), (0.55, -0.05), (0.6, 0.4), (0.3, 0.75), (0.75, 0.8)]
_EXPRESSION_POINTS = [(-0.3, 0.3), (0.3, 0.3), (0.0, 0.15), (0.0, 0.4), (0.0, 0.7), (-0.4, -0.55), (0.4, -0.55)]
_POINT_REACH, _MARK_REACH = 0.35, 0.2
_FACE_CENTRE, _FACE_REACH = (0.0, 0.27), 0.6
_FACE_SIDE, _FIELD_SIDE, _LATTICE_SIDE = 32, 16, 17
_LARGEST_SOURCE = 1024


def _block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(2, outputs), nn.ReLU(inplace=True))


def _standardised(images: Tensor) -> Tensor:
    centred = images - images.mean((2, 3), keepdim=True)
    spread = (centred.square().mean((1, 2, 3), keepdim=True) + 1e-3).sqrt()
    return (centred / spread).contiguous(memory_format=torch.channels_last)


def _locate(heat: Tensor, usual: Tensor, reach: float) -> Tensor:
    """Return the centre of each heat map, looking about as far as `reach` from its `usual` place."""
    cells = positions(heat, *heat.shape[2:]).flatten(0, 1)
    prior = (cells - usual[:, None]).square().sum(-1) / (2 * reach**2)
    return (heat.flatten(2) - prior).softmax(-1) @ cells


def _fit(weights: Tensor, start: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
    """Return the turn and shift that best take the points `start` to `end`, for each row of `weights`."""
    start, end = torch.broadcast_tensors(start, end)
    mirror = start.new_tensor([1.0, -1.0])
    moments = [start, end, times(start * mirror, end), start.square().sum(-1, keepdim=True)]
    means = weights @ torch.cat(moments, -1)
    start, end, product, power = means.split(2, -1)
    variance = power - start.square().sum(-1, keepdim=True)
    # The small terms keep the turn at 1 where the points say nothing about it.
    turn = (product - times(start * mirror, end) + start.new_tensor([1e-3, 0.0])) / (variance + 1e-3)
    return turn, end - times(turn, start)


class Warper(Generator):
    reads = ("width",)
    template: Tensor
    marks: Tensor

    def __init__(self, size: int, settings: NetworkSettings) -> None:
        super().__init__(size, settings)
        width = settings.width
        template = torch.tensor([(side * x, y) for x, y in _FACE_POINTS + _OUTLINE_POINTS for side in (-1, 1)])
        self.register_buffer("template", template, persistent=False)
        self.rest = nn.Parameter(template[: 2 * len(_FACE_POINTS)].clone())
        halvings = [_block(width // 2, width // 2, 2) for _ in range(size.bit_length() - 7)]
        self.near = nn.Sequential(
            _block(3, width // 2, 2), *halvings, _block(width // 2, width, 2), _block(width, width)
        )
        self.far = nn.Sequential(_block(width, width, 2), _block(width, width), _block(width, width, dilation=2))
        self.to_points = nn.Sequential(_block(width, width), nn.Conv2d(width, len(self.template), 1, bias=False))
        marks = torch.tensor(_EXPRESSION_POINTS)
        self.register_buffer("marks", marks, persistent=False)
        self.to_expression = nn.Sequential(
            _block(3, width // 2),
            _block(width // 2, width // 2, 2),
            _block(width // 2, width // 2),
            nn.Conv2d(width // 2, len(marks), 1, bias=False),
        )
        # Each mark starts by dragging its surroundings along, and learns the rest, changes of brightness too.
        cells = positions(marks, _FIELD_SIDE, _FIELD_SIDE).flatten(0, 1)
        bumps = (-(cells - marks[:, None]).square().sum(-1) / (2 * _MARK_REACH**2)).exp()
        self.fields = nn.Parameter(torch.kron(-0.5 * torch.eye(2, 3)[None], bumps[:, None]).flatten(0, 1))

    def encode(self, *batches: Tensor) -> list[Portrait]:
        """The images may be larger than the training size."""
        images = torch.cat([self._shrunk(batch) for batch in batches])
        points = self._points(images)
        with full_precision(images):
            turn, shift = self.face_frame(points.detach())
            face = sample(images, times(positions(images, _FACE_SIDE, _FACE_SIDE), turn) + shift, "bilinear")
            marks = _locate(self.to_expression(_standardised(face)), self.marks, _MARK_REACH)
            motion = torch.cat([points, marks], 1).flatten(1)
        motions = motion.split([batch.shape[0] for batch in batches])
        return [_Warped(self, batch, own, own, own) for batch, own in zip(batches, motions, strict=True)]

    def source_side(self, available: int) -> int:
        """A warp keeps all of its source's detail."""
        return min(available, _LARGEST_SOURCE)

    def extra_losses(self, portrait: Portrait) -> dict[str, Tensor]:
        """`drift` keeps the points spread out, and the face's at the same places on everyone."""
        points = self.split(portrait.motion)[0]
        face = points[:, : len(self.rest)]
        return {"drift": (points - self.template).square().mean() + 0.3 * (face - self.rest).square().mean()}

    def split(self, motion: Tensor) -> tuple[Tensor, Tensor]:
        count = len(self.template)
        return motion[:, : 2 * count].unflatten(1, (count, 2)), motion[:, 2 * count :]

    def face_frame(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the turn and shift from the upright face's square to the picture, as N x 1 x 1 x 2."""
        upright = (self.rest.detach() - points.new_tensor(_FACE_CENTRE)) / _FACE_REACH
        turn, shift = _fit(points.new_full((1, len(upright)), 1 / len(upright)), upright, points[:, : len(upright)])
        return turn[:, None], shift[:, None]

    def _shrunk(self, images: Tensor) -> Tensor:
        if images.shape[2:] == (self.size, self.size):
            return images
        return functional.interpolate(images, (self.size, self.size), mode="bicubic", antialias=True)

    def _points(self, images: Tensor) -> Tensor:
        # In full precision throughout: a head moves by hundredths of a pixel.
        with full_precision(images):
            near = self.near(_standardised(at_least_fp32(images)))
            heat = self.to_points(near + functional.interpolate(self.far(near), scale_factor=2.0, mode="bilinear"))
            return _locate(heat, self.template, _POINT_REACH)


@dataclass
class _Warped:
    """A `Portrait` that keeps its first picture, so that any chain of changes resamples it only once."""

    networks: Warper
    picture: Tensor
    own: Tensor
    pose: Tensor
    expression: Tensor

    @property
    def motion(self) -> Tensor:
        pose, expression = torch.broadcast_tensors(self.pose, self.expression)
        return torch.cat([self.networks.split(pose)[0].flatten(1), self.networks.split(expression)[1]], 1)

    def with_pose(self, motion: Tensor) -> Portrait:
        return replace(self, pose=motion)

    def with_expression(self, motion: Tensor) -> Portrait:
        return replace(self, expression=motion)

    @cached_property
    def image(self) -> Tensor:
        if self.pose is self.own and self.expression is self.own:
            return self.picture
        with full_precision(self.picture):
            grid = positions(self.picture, *self.picture.shape[2:])[None]
            if self.pose is not self.own:
                grid = grid + self._pose_flow()
            if self.expression is self.own:
                return sample(self.picture, grid)
            flow, shade = self._expression_field(grid)
            return (sample(self.picture, grid + flow) + 1) * (1 + shade) - 1

    def _pose_flow(self) -> Tensor:
        """Moving least squares: each place follows the turn and shift that best fit the points near it."""
        own, wanted = self.networks.split(self.own)[0], self.networks.split(self.pose)[0]
        axis = torch.linspace(-1, 1, _LATTICE_SIDE, dtype=own.dtype, device=own.device)
        lattice = pairs(*torch.meshgrid(axis, axis, indexing="xy")).flatten(0, 1)
        across, down = (axis[:, None] - wanted.detach().mT[:, :, None]).square().unbind(1)
        nearness = (across[:, None] + down[:, :, None] + 0.05).flatten(1, 2).reciprocal() ** 3
        turn, shift = _fit(nearness / nearness.sum(-1, keepdim=True), wanted, own)
        flow = (times(lattice, turn) + shift - lattice).mT.unflatten(2, (_LATTICE_SIDE, _LATTICE_SIDE))
        size = self.picture.shape[2:]
        return functional.interpolate(flow, size, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)

    def _expression_field(self, grid: Tensor) -> tuple[Tensor, Tensor]:
        """Return the displacement and the change of brightness at the source's positions in `grid`."""
        points, own = self.networks.split(self.own)
        change = self.networks.split(self.expression)[1] - own
        field = (change @ self.networks.fields).unflatten(1, (3, _FIELD_SIDE, _FIELD_SIDE))
        turn, shift = self.networks.face_frame(points.detach())
        inverse = turn * turn.new_tensor([1.0, -1.0]) / (turn.square().sum(-1, keepdim=True) + 1e-6)
        upright = times(grid.detach() - shift, inverse).expand(field.shape[0], -1, -1, -1)
        field = functional.grid_sample(field, upright, align_corners=False)
        return times(field[:, :2].permute(0, 2, 3, 1), turn), 5 * field[:, 2:]
