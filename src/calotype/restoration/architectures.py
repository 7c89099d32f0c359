"""spandrel's architectures: building one by name, and recognising one in its weights."""

import difflib
import inspect
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from calotype.engine.storage.foreign_files import UnknownNetwork
from calotype.engine.storage.parameter_budget import ParameterBudget
from calotype.errors import CalotypeError, UsageError
from calotype.media.weights.torch_files import read_torch_file, unwrap_tensors

# What the architectures call their scale, and their channels where RGB is not the default.
_SCALE_OPTIONS = ("scale", "up_scale", "upscale", "upscale_factor", "upscaling_factor")
_CHANNEL_OPTIONS = ("in_nc", "out_nc", "num_in_ch", "num_out_ch")
_FILE_OPTIONS = {"decoder_load_path"}  # A model's settings must not name files to read.


class Architecture(NamedTuple):
    name: str
    network_type: type[nn.Module]
    family: Any
    """spandrel's `Architecture`, which recognises the weights of one or more such networks."""

    @property
    def option_names(self) -> list[str]:
        return [name for name in inspect.signature(self.network_type).parameters if name not in _FILE_OPTIONS]

    def build(self, options: Mapping[str, Any], scale: int) -> nn.Module:
        """`options` win over the scale and the three channels, which are filled in under this network's names."""
        for name in options:
            if name not in self.option_names:
                raise UsageError(f"{self.name} has no option {name}. It has {', '.join(self.option_names)}.")
        try:
            return self.network_type(**(self._usual_options(scale) | dict(options)))
        except CalotypeError:
            raise
        except Exception as error:  # These constructors check little, and fail wherever a value is first used.
            raise UsageError(
                f"{self.name} cannot be built ({brief(error)}). "
                f"Check network.options, which may hold {', '.join(self.option_names)}."
            ) from error

    def _usual_options(self, scale: int) -> dict[str, Any]:
        usual: dict[str, Any] = dict.fromkeys(_SCALE_OPTIONS, scale) | dict.fromkeys(_CHANNEL_OPTIONS, 3)
        exceptions: dict[str, dict[str, Any]] = {
            "DRUNet": {"in_nc": 4},  # The fourth is the level of noise.
            "IPT": {"scale": [scale]},
            "SAFMNBCIE": {"upscaling_factor": 2},  # It shrinks by as much first.
        }
        usual |= exceptions.get(self.name, {})
        return {name: value for name, value in usual.items() if name in self.option_names}


class Recognised(NamedTuple):
    """A network in another project's file, as `Architecture.build` would make it again."""

    architecture: str
    options: dict[str, Any]
    scale: int
    weights: dict[str, Tensor]


@cache
def architectures() -> dict[str, Architecture]:
    import spandrel  # It takes seconds, and most models never need it.

    found = {}
    for support in spandrel.MAIN_REGISTRY:
        package: Any = inspect.getmodule(type(support.architecture))
        for name in package.__all__:
            member = getattr(package, name)
            if issubclass(member, nn.Module):
                found[name] = Architecture(name, member, support.architecture)
    return dict(sorted(found.items()))


def find_architecture(name: str) -> Architecture:
    by_lower_case = {known.lower(): each for known, each in architectures().items()}
    if name.lower() in by_lower_case:
        return by_lower_case[name.lower()]
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f"Did you mean {by_lower_case[close[0]].name}?" if close else f"Use one of {', '.join(architectures())}."
    raise UsageError(f"spandrel has no architecture {name!r}. {hint}")


def recognise(path: Path) -> Recognised:
    """Find one of spandrel's networks in a checkpoint. Our own reader opens it, since spandrel's runs TorchScript."""
    import spandrel

    content = read_torch_file(path)
    if isinstance(content, dict) and all(isinstance(name, str) for name in content):
        content = spandrel.canonicalize_state_dict(content)
    weights = unwrap_tensors(content, path)
    try:
        with ParameterBudget(weights, path):
            descriptor = spandrel.MAIN_REGISTRY.load(weights)
    except spandrel.UnsupportedModelError:
        raise UnknownNetwork(
            f"{path} is neither a calotype model nor a network that spandrel knows. "
            "If it holds an original release's weights, use `calotype convert`."
        ) from None
    except CalotypeError:
        raise
    except Exception as error:  # A few names decide what is tried, and the rest may be anything.
        raise CalotypeError(
            f"{path} looks like one of spandrel's networks, but is not a whole one ({brief(error)}). Download it again."
        ) from error
    network: Any = descriptor.model
    architecture = next(each for each in architectures().values() if each.network_type is type(network))
    if descriptor.purpose == "Inpainting":
        raise CalotypeError(f"{path} holds {architecture.name}, which needs a mask. Give a model that takes an image.")
    options = {name: network.hyperparameters[name] for name in architecture.option_names}
    return Recognised(architecture.name, _storable(options), descriptor.scale, network.state_dict())


def brief(error: Exception) -> str:
    """Another library's complaint, short enough to stand inside one of ours."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def _storable(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out classes and functions, which spandrel's loaders never change from their defaults."""
    plain = {name: value for name, value in options.items() if not callable(value)}
    stored: dict[str, Any] = json.loads(json.dumps(plain))
    return stored
