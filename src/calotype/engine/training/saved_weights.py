"""Which of a recipe's tensors a checkpoint holds."""

from collections.abc import Mapping

from torch import Tensor, nn

from calotype.engine.step.frozen import fingerprints, frozen_copies, frozen_parts
from calotype.nn.weights import check_weights, load_some, plain_name, plain_state


class SavedWeights:
    """All but the frozen networks that are still as the recipe built them, such as a pretrained backbone."""

    def __init__(self, recipe: nn.Module) -> None:
        """`recipe` is newly built: nothing has been loaded into it, and `freeze` has not been applied."""
        self.recipe = recipe
        self._frozen = {
            plain_name(f"{name}."): part
            for name, part in frozen_parts(recipe).items()
            if name.partition(".")[0] != "model"
        }
        # A copy depends on what the model began as, which a resumed run no longer knows.
        copies = frozen_copies(recipe).values()
        self._as_built = {prefix: _fingerprint(part) for prefix, part in self._frozen.items() if part not in copies}

    def current(self) -> dict[str, Tensor]:
        unchanged = [prefix for prefix, built in self._as_built.items() if _fingerprint(self._frozen[prefix]) == built]
        return self._without(unchanged)

    def expected_in(self, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The recipe's own tensors that `stored` should match. It may leave out any frozen network."""
        absent = [prefix for prefix in self._frozen if not any(name.startswith(prefix) for name in stored)]
        return self._without(absent)

    def load(self, stored: Mapping[str, Tensor], source: object) -> None:
        check_weights(self.expected_in(stored), stored, source)
        load_some(self.recipe, stored)

    def _without(self, prefixes: list[str]) -> dict[str, Tensor]:
        left_out = tuple(prefixes)
        return {name: tensor for name, tensor in plain_state(self.recipe).items() if not name.startswith(left_out)}


def _fingerprint(part: nn.Module) -> list[int]:
    return fingerprints(each for each in part.state_dict().values() if isinstance(each, Tensor))
