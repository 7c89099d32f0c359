"""The contract between a method and the engine: the recipe supplies losses, the engine does the updates."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from calotype.engine.config.settings import GroupSettings, Overrides, Settings
from calotype.engine.contract.commands import Commands
from calotype.engine.contract.context import Context
from calotype.engine.contract.model import Facts, Model
from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.scorer import Scorer
from calotype.errors import UsageError

S = TypeVar("S", bound=Settings)
M = TypeVar("M", bound=Model[Any])


class Mean(NamedTuple):
    """A masked loss. The engine divides the whole batch's `total` by the whole batch's `count`."""

    total: Tensor
    """The loss, summed over all that counts."""
    count: Tensor  # type: ignore[assignment]
    """How much counts, such as the mask's sum."""


Terms = Mapping[str, Tensor | Mean]
"""Named, already weighted loss terms: each a mean over the batch, or a `Mean`. They are summed."""

Losses = Mapping[str, Terms]
"""Terms by group. All their gradients are taken before any of these groups is updated."""

Stages = Generator[Losses, None, Losses | None]
"""A step that yields where its later lines must see updated weights."""

Parts = nn.Module | Iterable[nn.Module | nn.Parameter]


@dataclass(frozen=True)
class Group:
    """Parameters that one optimiser updates. No parameter may be in two groups."""

    parts: Parts
    """A module, or several modules and parameters."""
    settings: GroupSettings
    """The optimiser, rate, schedule, clipping and moving average."""
    active: Callable[[int], Parts | None] | None = None
    """Given the step, the parts to update in it; None means all."""
    optimizer: Callable[[list[nn.Parameter], GroupSettings], Optimizer] | None = None
    """Builds the recipe's own optimiser. All that it remembers must be tensors or numbers in its `state`."""


@dataclass(frozen=True)
class Demo:
    """Data made offline for `calotype demo`, with a training and a test split."""

    data: Path
    """What --data would name, inside the demo's folder."""
    about: str
    """What the data is, and what the result does not show."""
    predict: list[str]
    """Arguments for `calotype predict RECIPE` that try the model, without --model and --out."""
    out: str
    """A file or folder name for that command's --out."""


@dataclass(frozen=True)
class Converted:
    """A model read from another project's files, with every weight loaded."""

    model: Model[Any]
    """The model, built from its settings."""
    origin: str
    """Where the weights come from, as `info` shows it."""
    licence: str
    """The terms on which they may be used."""
    step: int = 0
    """How many steps they were trained for, if that is known."""


@dataclass
class Stored:
    """What a recipe may rewrite in a file of one of its older versions."""

    version: int
    """The recipe's `version` when the file was written."""
    settings: Overrides
    """As nested dictionaries."""
    facts: Facts
    """The model metadata."""
    weights: dict[str, Tensor] = field(default_factory=dict)
    """By their names in the recipe: the model's start with "model.". Empty where only the settings are wanted."""


class Recipe(nn.Module, Generic[S, M]):
    """A method: its settings, model, data, losses and scores.

    A subclass adds the networks that only training needs in `__init__`. Parameters and buffers are all that
    may change from step to step. Submodules that have parameters but none that requires a gradient, such as
    a pretrained backbone, stay in evaluation mode. Checkpoints leave them out unless they change, or are copies of
    networks that learn.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    """The class of the recipe's settings."""
    model_type: ClassVar[type[Model[Any]]]
    """The class of its model."""
    scorer_type: ClassVar[type[Scorer[Any]] | None] = None
    """The class of its scorer. Without one, validation gives only losses."""
    commands_type: ClassVar[type[Commands] | None] = None
    """The class of its own flags, named models and page. A subclass of an installed recipe keeps its parent's."""
    needs_data: ClassVar[bool] = True
    """False if the recipe finds its own data, as on a hub. `--data` may then be left out, and `root` is Path()."""
    presets: ClassVar[dict[str, Overrides]] = {}
    """Changes to the settings' defaults, by name: paper, small, demo, and tiny for tests."""
    fine_tuning: ClassVar[Overrides] = {}
    """Changes to the preset of a run that begins with `--init`, such as a gentler rate."""
    offline: ClassVar[Overrides] = {}
    """Changes under which any preset trains without a download, for `calotype doctor`."""
    inherited: ClassVar[tuple[str, ...]] = ("network",)
    """The keys that shape the model's weights. `--init` takes them from its model."""
    version: ClassVar[int] = 1
    """Raise it, and extend `migrate`, when stored settings or weights change their names or meaning."""

    def __init__(self, model: M) -> None:
        """Keep `model`, and its settings as `self.settings`."""
        super().__init__()
        self.model = model
        self.settings: S = model.settings

    @classmethod
    def suit_preset(cls, preset: str, root: Path) -> Overrides:
        """Return changes to `preset` that suit the data in the folder `root`. They become the run's own settings.

        It is asked once, as a run begins, unless `--init` or the user chooses the network. The user's settings win.
        """
        return {}

    @classmethod
    def training_data(cls, root: Path, settings: S) -> Data:
        """Find and check the training and validation splits in the folder `root`, as `settings` ask."""
        raise NotImplementedError

    @classmethod
    def test_data(cls, root: Path, model: M) -> Samples:
        """Find the test split for `model` in the folder `root`, and warn of each file that is left out."""
        raise UsageError(f"{cls.__name__} cannot be scored: it has no `test_data` method.")

    def groups(self) -> dict[str, Group]:
        """Return the parameter groups, by the names under which `step` gives their losses."""
        raise NotImplementedError

    def step(self, batch: Any, context: Context) -> Losses | Stages:
        """Return loss terms by group, under autocast. A group that is left out rests for this step.

        Yield them instead where later lines must see the updated weights.

        Args:
            batch: The items of `Samples.sample`, stacked and on the device.
            context: The step's number, its noise, and ways to report and to save memory.
        """
        raise NotImplementedError

    def preview(self, batch: Any) -> Mapping[str, Tensor | dict[str, Any]]:
        """Return pictures (C x H x W in 0..1) and JSON objects by name, for the `batch` of `Samples.previews`.

        This runs under `model.inference()`, with averaged weights where there are any.
        """
        return {}

    @classmethod
    def inherit_facts(cls, stored: Facts, found: Facts) -> Facts:
        """Choose the facts of a run begun with `--init`, or refuse the pair.

        Args:
            stored: Those of the model that it starts from.
            found: Those of its data.
        """
        return found

    @classmethod
    def demo(cls, folder: Path) -> Demo:
        """Make a small data set in the empty `folder`, the same every time."""
        raise UsageError(f"{cls.__name__} has no demo.")

    @classmethod
    def demo_picture(cls, model: M) -> np.ndarray | None:
        """Return a uint8 picture for `calotype demo` to end with, as result.png. `model` is the one that it trained."""
        return None

    @classmethod
    def made_up_data(cls, settings: S) -> Data:
        """Return eight or more training items of the sizes in `settings`, from no file, for `calotype doctor`."""
        raise UsageError(f"{cls.__name__} has no `made_up_data` method.")

    @classmethod
    def convert(cls, original: Path, overrides: Overrides) -> Converted:
        """Read the original release's weights at `original`. `overrides` are the settings given with --set."""
        raise UsageError(f"{cls.__name__} has no original release to convert from.")

    @classmethod
    def migrate(cls, stored: Stored) -> None:
        """Bring `stored`, which an older `version` wrote, up to date in place."""
