"""The settings of a method whose output may be larger than its input."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from calotype.engine.config.settings import Settings


class ImageSettings(Settings):
    """`Settings` with a `scale`, for an `ImageRecipe` that enlarges. `size` is then the side of a target's crop."""

    scale: Annotated[int, Field(ge=1, le=16)] = 1
    """How many times as wide and high the output is as the input."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.size % self.scale:
            raise ValueError(f"`size` ({self.size}) should be a multiple of `scale` ({self.scale})")
        return self


def scale_of(settings: Settings) -> int:
    """Other settings may have a `scale` of their own, which means something else."""
    return settings.scale if isinstance(settings, ImageSettings) else 1
