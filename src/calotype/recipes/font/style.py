"""Whether a drawn font is taken for the face that it imitates, and whether it can be read. L1 tells neither."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn
from torch.nn import functional

from calotype.media.files.progress import with_progress
from calotype.nn.backbones import imagenet_normalise
from calotype.recipes.font.glyphs.rendering import BASELINE, EM, Glyph, Grey, Placement, ink_box

SIDE = 128
_BATCH = 8
_SHRINKAGE = 0.3  # Added to the variances of whitening, since there are fewer glyphs than features.


class StyleJudge:
    """Knows some real faces by the same characters, through the maps of a frozen ImageNet network.

    Style is a linear discriminant on each channel's mean and deviation, which say little about the character.
    It learns from every other character, and is asked about the rest.
    """

    def __init__(self, backbone: nn.Module, faces: Mapping[str, Sequence[Grey]]) -> None:
        self.backbone, self.names = backbone, list(faces)
        described = [self._describe(each) for each in with_progress(faces.values(), len(faces), "Learning faces")]
        textures = torch.stack([texture[::2] for texture, _ in described])
        self.shapes = torch.stack([shape for _, shape in described])
        means = textures.mean(1)
        scatter = (textures - means[:, None]).flatten(0, 1)
        deviations = scatter.std(0) + 1e-3
        variances, axes = torch.linalg.eigh(torch.cov((scatter / deviations).T))
        self.whitening = axes * (variances + _SHRINKAGE).rsqrt() / deviations[:, None]
        self.centres = means @ self.whitening

    def score(self, face: str, glyphs: Sequence[Grey]) -> dict[str, float]:
        """The shares of `glyphs` that are taken for `face`, and for their own character as other faces draw it."""
        textures, shapes = self._describe(glyphs)
        own = self.names.index(face)
        taken_for = torch.cdist(textures[1::2] @ self.whitening, self.centres).argmin(1)
        usual_shapes = functional.normalize(self.shapes.sum(0) - self.shapes[own])
        read_as = (shapes @ usual_shapes.T).argmax(1)
        return {
            "style": (taken_for == own).double().mean().item(),
            "legibility": (read_as == torch.arange(len(glyphs))).double().mean().item(),
        }

    @torch.no_grad()
    def _describe(self, glyphs: Sequence[Grey]) -> tuple[Tensor, Tensor]:
        """Each glyph's texture, and its shape apart from what all glyphs of the face share."""
        pictures = torch.from_numpy(np.stack([_centred(glyph) for glyph in glyphs]))
        device = next(self.backbone.parameters()).device
        textures, shapes = [], []
        for batch in pictures.to(device).split(_BATCH):
            maps = self.backbone(imagenet_normalise(batch[:, None].expand(-1, 3, -1, -1) / 255))
            moments = [moment for each in maps for moment in torch.std_mean(each, (2, 3))]
            textures.append(torch.cat(moments, 1).cpu())
            shapes.append(functional.avg_pool2d(maps[-1], 2, 1).flatten(1).cpu())
        shape = torch.cat(shapes)
        return torch.cat(textures).double(), functional.normalize(shape - shape.mean(0))


def as_installed(drawn: Mapping[str, Grey]) -> list[Grey]:
    """The glyphs as a user would see them: traced into a font, and drawn from that."""
    from calotype.recipes.font.opentype.building import Contents, build_font  # Training needs no fontTools.

    placement = Placement(0, BASELINE, EM)
    font = build_font("Drawn", Contents({character: Glyph(pixels, placement) for character, pixels in drawn.items()}))
    face = ImageFont.FreeTypeFont(io.BytesIO(font), EM * SIDE, layout_engine=ImageFont.Layout.BASIC)
    glyphs = []
    for character in drawn:
        page = Image.new("L", (SIDE, SIDE), 255)
        ImageDraw.Draw(page).text((0, BASELINE * SIDE), character, 0, face, "ls")
        glyphs.append(np.asarray(page))
    return glyphs


def _centred(pixels: Grey) -> Grey:
    box = ink_box(pixels)
    x, y = box.centre if box else (0.5, 0.5)
    return np.roll(pixels, (round((0.5 - y) * SIDE), round((0.5 - x) * SIDE)), (0, 1))
