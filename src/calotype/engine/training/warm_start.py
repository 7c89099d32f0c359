"""`--init`: reading what it names, and putting that into a new run's networks."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from calotype.engine.contract.model import Model
from calotype.engine.contract.recipe import Stored
from calotype.engine.contract.registry import RecipeType, ancestor_named, name_of
from calotype.engine.storage.checkpoints import MANIFEST, Checkpoint, read_checkpoint
from calotype.engine.storage.foreign_files import can_adopt, is_foreign
from calotype.engine.storage.load_model import hub_file, migrated, open_model, open_named
from calotype.engine.storage.model_file import Header, Origin
from calotype.engine.storage.run_folder import RunFolder
from calotype.engine.training.saved_weights import SavedWeights
from calotype.engine.training.state_dicts import fitted
from calotype.errors import CalotypeError
from calotype.media.weights import hub
from calotype.media.weights.torch_files import read_tensors
from calotype.nn.weights import check_weights, load_some, plain_state

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WarmStart:
    """What `--init` named."""

    source: str
    """What the run records: an absolute path, a model's name or an `hf:` address."""
    name: str
    header: Header | None
    """A plain state dict has none."""
    model_weights: dict[str, Tensor]
    checkpoint: Checkpoint | None = None

    @property
    def origin(self) -> Origin:
        """Of the run that starts from it."""
        if self.header is None:
            return Origin(origin=f"fine-tuned from {self.name}", licence=f"not stated in {self.name}; see its source")
        return Origin(origin=f"fine-tuned from {self.name} ({self.header.origin})", licence=self.header.licence)

    def weights_for(self, recipe: RecipeType, model: Model[Any]) -> dict[str, Tensor]:
        """The recipe's own model must fit whole. A parent's, or a state dict, may leave submodules to start afresh."""
        log.info("Starting from the weights of %s.", self.source)
        if self.header is None or self.header.recipe != name_of(recipe):
            return fitted(model, self.model_weights, self.source)
        check_weights(plain_state(model), self.model_weights, self.source)
        return self.model_weights

    def load_other_networks(self, saved: SavedWeights) -> None:
        """Each network that only training needs is taken if it fits."""
        stored = self.checkpoint.weights if self.checkpoint else {}
        wanted = saved.expected_in(stored)
        for network in sorted({name.partition(".")[0] for name in wanted} - {"model"}):
            own, given = _weights_of(network, wanted), _weights_of(network, stored)
            try:
                check_weights(own, given, self.source)
            except CalotypeError:
                log.info("It has no %s that fits, so that network starts afresh.", network)
            else:
                load_some(saved.recipe, given)


def find_warm_start(asked: str | None, recorded: str | None, recipe: RecipeType) -> WarmStart | None:
    model = asked or recorded
    if not model:
        return None
    path = Path(model)
    is_address = model.startswith(hub.PREFIX) and not path.exists()
    # A name stays a name, even if a path so called has appeared since, such as this run's own folder.
    was_a_name = model == recorded and not Path(model).is_absolute()
    file = hub_file(model) if is_address else path
    if (is_address or not was_a_name) and is_foreign(file) and not can_adopt(recipe, file):
        return WarmStart(model if is_address else str(path.absolute()), path.name, None, read_tensors(file))
    stored = open_named(model, recipe) if was_a_name else open_model(model, recipe)
    if stored.name:
        return WarmStart(stored.name, stored.name, stored.header, stored.weights)
    return WarmStart(
        str(path.absolute()), path.resolve().name, stored.header, stored.weights, _checkpoint_in(path, recipe)
    )


def up_to_date(recipe: RecipeType, checkpoint: Checkpoint, path: Path) -> Checkpoint:
    header = checkpoint.header
    writer = ancestor_named(recipe, header.recipe) or recipe
    stored = migrated(writer, Stored(header.recipe_version, header.settings, header.facts, checkpoint.weights), path)
    header.settings, header.facts, checkpoint.weights = stored.settings, stored.facts, stored.weights
    return checkpoint


def _checkpoint_in(path: Path, recipe: RecipeType) -> Checkpoint | None:
    checkpoint = None
    if (path / MANIFEST).exists():
        checkpoint = read_checkpoint(path)
    elif (path / "checkpoints").is_dir():
        try:
            checkpoint = RunFolder(path).checkpoint_to_resume(None)
        except CalotypeError:
            log.warning("%s has no sound checkpoint, so only its model file is used.", path)
    return checkpoint and up_to_date(recipe, checkpoint, path)


def _weights_of(network: str, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in weights.items() if name.partition(".")[0] == network}
