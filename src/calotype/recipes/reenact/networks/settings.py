"""The `network` section. Each kind lists the keys that it reads."""

from typing import Annotated

from pydantic import Field

from calotype.engine.config.settings import Section


class NetworkSettings(Section):
    kind: str = "published"
    """published (DPE's networks), warp (a small one that learns in minutes) or mesh (which learns nothing)."""
    width: Annotated[int, Field(ge=4, le=2048, multiple_of=4)] = 512
    """Channels in the widest layers, and the length of DPE's code."""
    motion: Annotated[int, Field(ge=1, le=512)] = 20
    """How many numbers describe a frame's motion (published)."""
