"""Drawing glyphs from a user's references."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from calotype.engine.contract.model import Facts, Graph, Model
from calotype.engine.runtime.pieces import Pieces
from calotype.errors import CalotypeError
from calotype.media.files.progress import with_progress
from calotype.nn.pictures import to_pixels
from calotype.nn.precision import full_precision
from calotype.recipes.font.fitting import FittedFont
from calotype.recipes.font.glyphs.rendering import Grey, pixels_of
from calotype.recipes.font.mapping import References
from calotype.recipes.font.networks import KINDS
from calotype.recipes.font.painting.alignment import aligned
from calotype.recipes.font.painting.distances import inked, signed_distances
from calotype.recipes.font.settings import FitSettings, FontSettings

if TYPE_CHECKING:  # These bring the font and sheet libraries, which training does without.
    from calotype.recipes.font.planning import Plan
    from calotype.recipes.font.references import Given
    from calotype.recipes.font.typeface import Typeface

# Small batches keep the activations in the processor's cache.
_BATCH_PIXELS = {"cpu": 4 * 128**2}
_LARGE_BATCH_PIXELS = 64 * 128**2


class FontModel(Model[FontSettings]):
    def __init__(self, settings: FontSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.generator = KINDS[settings.network.kind](settings.network, settings.size)

    def levels(self, pixels: Tensor) -> Tensor:
        return pixels.to(self.runtime.dtype) / 255

    def styles(self, references: Tensor) -> Tensor:
        """Encode N x K x S x S references."""
        encoded = self.generator.encode(references.flatten(0, 1)[:, None])
        return torch.unflatten(encoded, 0, references.shape[:2])

    def forward(self, content: Tensor, references: Tensor) -> Tensor:
        return self.generator.draw(self.generator.encode_content(content), self.styles(references)).glyphs

    def laid_over(self, content: Tensor, target: Tensor) -> Tensor:
        """The content as training sees it: aligned with the target, for a generator that moves no strokes itself."""
        if not self.generator.is_fitted:
            return content
        with full_precision(content):
            return 1 - inked(aligned(signed_distances(1 - content), signed_distances(1 - target)))

    def predict(
        self,
        references: Given,
        text: str | None = None,
        *,
        content: Given | None = None,
        mapping: str | Path | Mapping[str, Sequence[str]] | None = None,
        decomposition: str | Path | None = None,
        fit_steps: int | None = None,
    ) -> dict[str, Any]:
        """Return a picture of each character of `text` in the references' style.

        Without `text` it draws every content glyph, or with the default model those of the references' scripts.

        `references` and `content` are each a font file, a folder, or pictures by character. `references` may also
        be a photo or PDF of sheets, or a folder of them.
        `mapping` names each character's references, as a file or a dictionary. `decomposition` is a table of
        characters' components, from which they are chosen instead. The default model uses neither, and is fitted
        to the references first: `fit_steps` says for how long, in place of its `fit.steps`.
        """
        from calotype.recipes.font.planning import make_plan

        typeface = self.typeface(
            make_plan(self, references, text, content, mapping, decomposition, fit_steps=fit_steps)
        )
        pictures = references.values() if isinstance(references, Mapping) else ()
        as_given: Any = Image.fromarray if any(isinstance(each, Image.Image) for each in pictures) else np.asarray
        return {character: as_given(glyph.pixels) for character, glyph in typeface.glyphs.items()}

    def font(self, references: Given, text: str | None = None, *, name: str = "Untitled", **options: Any) -> bytes:
        """Return a TrueType file with what `predict` draws, and the references' own glyphs."""
        from calotype.recipes.font.planning import make_plan

        return self.typeface(make_plan(self, references, text, for_font=True, **options)).font(name)

    def typeface(self, plan: Plan) -> Typeface:
        from calotype.recipes.font.typeface import Typeface

        content, references = plan.pictures()
        drawn: Iterable[tuple[str, Grey]] = ()
        if plan.mapping and self.generator.is_fitted:
            plain = pixels_of(plan.read(plan.guide, references))
            drawn = self.fitted(plain, references, plan.fit_steps).draw(content)
        elif plan.mapping:
            drawn = self.draw(content, references, plan.mapping)
        return Typeface(plan, dict(with_progress(drawn, len(plan.mapping), "Drawing glyphs")))

    def fitted(
        self, content: Mapping[str, Grey], references: Mapping[str, Grey], steps: int | None = None
    ) -> FittedFont:
        """A copy of the generator that has learnt one font, from its glyphs and the content face's."""
        settings = self.settings.fit if steps is None else FitSettings(steps=steps, lr=self.settings.fit.lr)
        return FittedFont(self.generator, content, references, settings, self.runtime)

    def draw(
        self, content: Mapping[str, Grey], references: Mapping[str, Grey], mapping: References
    ) -> Iterator[tuple[str, Grey]]:
        """Draw each character of `mapping`. Each reference is encoded once."""
        rows = {name: row for row, name in enumerate(references)}
        pieces, generator = Pieces(), self.generator
        with self.inference():
            batches = self._batches(references, list(rows))
            styles = torch.cat([pieces.by_rows(generator.encode, batch) for _, batch in batches])

        def glyphs(batch: Tensor, chosen: Tensor) -> Tensor:
            return generator.draw(generator.encode_content(batch), styles[chosen]).glyphs

        for _, alike in groupby(mapping, lambda character: len(mapping[character])):
            for characters, batch in self._batches(content, list(alike)):
                chosen = torch.tensor([[rows[name] for name in mapping[each]] for each in characters])
                with self.inference():
                    drawn = pieces.by_rows(glyphs, batch, chosen)
                yield from zip(characters, to_pixels(drawn)[..., 0], strict=True)

    def _batches(self, glyphs: Mapping[str, Grey], names: list[str]) -> Iterator[tuple[list[str], Tensor]]:
        pixels = _BATCH_PIXELS.get(self.runtime.device.type, _LARGE_BATCH_PIXELS)
        count = max(pixels // self.settings.size**2, 1)
        for start in range(0, len(names), count):
            stack = torch.from_numpy(np.stack([glyphs[name] for name in names[start : start + count]]))
            yield names[start : start + count], self.levels(self.runtime.move(stack))[:, None]

    def graph(self) -> Graph:
        if self.generator.is_fitted:
            raise CalotypeError("This model is trained further on each font that it draws, which ONNX cannot do.")

        def inputs(batch: int, references: int, each: int) -> dict[str, Tensor]:
            random = torch.Generator().manual_seed(batch)
            glyphs = torch.full((batch + references, self.settings.size, self.settings.size), 255, dtype=torch.uint8)
            for glyph in glyphs:  # Two bars that cross.
                row, column = torch.randint(2, len(glyph) - 4, (2,), generator=random).tolist()
                glyph[row : row + 3, 2:-2] = glyph[2:-2, column : column + 3] = 0
            mapping = torch.randint(references, (batch, each), generator=random)
            return {"content": glyphs[:batch].clone(), "references": glyphs[batch:].clone(), "mapping": mapping}

        free = {"content": {0: "batch"}, "references": {0: "count"}, "mapping": {0: "batch", 1: "k"}}
        return Graph(_Exported(self), inputs(2, 4, 3), ("glyphs",), free, inputs(3, 5, 2), tolerance=4e-3)


class _Exported(nn.Module):
    def __init__(self, model: FontModel) -> None:
        super().__init__()
        self.generator = model.generator

    def forward(self, content: Tensor, references: Tensor, mapping: Tensor) -> Tensor:
        styles = self.generator.encode(references[:, None] / 255)[mapping]
        encoded = self.generator.encode_content(content[:, None] / 255)
        return self.generator.draw(encoded, styles).glyphs[:, 0]
