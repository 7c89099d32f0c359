"""The half of a method that prediction needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from calotype.engine.config.settings import Settings
from calotype.engine.runtime.device import Runtime
from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES
from calotype.media.files.outputs import plan_outputs, process_each
from calotype.media.images import read_rgb, write_image
from calotype.nn.weight_forms import keep_weights_ready

S = TypeVar("S", bound=Settings)

Facts = dict[str, Any]
"""What a model knows beyond its settings, such as attribute names. It must survive JSON unchanged.

`info` and ONNX metadata leave out keys that start with an underscore.
"""


@dataclass(frozen=True)
class Graph:
    """One ONNX file. The module takes `inputs` in order and returns one tensor per name in `outputs`."""

    module: nn.Module
    """What is exported."""
    inputs: dict[str, Tensor]
    """Realistic example inputs by name. No free axis may have size 1 here."""
    outputs: tuple[str, ...]
    """The names of the module's results, in order."""
    free_axes: dict[str, dict[int, str]]
    """For each input, its free axes and their names: {"image": {0: "batch", 1: "height", 2: "width"}}."""
    other_inputs: dict[str, Tensor]
    """Inputs of other sizes along the free axes, on which the file is checked too."""
    tolerance: float = 1e-3
    """The largest absolute difference from PyTorch that passes the check."""


class Model(nn.Module, Generic[S]):
    """The networks that a model file holds, and how to predict with them.

    A subclass builds its networks in `__init__`, from `settings` and `facts` alone.
    """

    def __init__(self, settings: S, facts: Facts) -> None:
        """Keep `settings`, the run's resolved ones, and `facts`, the model metadata that `Data` gave."""
        super().__init__()
        self.settings = settings
        self.facts = facts
        self.runtime = Runtime()

    def predict(self, *inputs: Any, **options: Any) -> Any:
        """Run the model on `inputs`, which are arrays or PIL images. Each model names its own `options`."""
        raise NotImplementedError

    def predict_files(self, inputs: Sequence[Path], out: Path, *, overwrite: bool, skip_existing: bool = False) -> None:
        """What `calotype predict` does for a recipe without `Commands` of its own: `predict` on each image.

        Args:
            inputs: Images or folders.
            out: The file or folder to write.
            overwrite: Whether files that exist may be replaced.
            skip_existing: Whether to leave out the inputs whose results exist.
        """
        if type(self).predict is Model.predict:
            raise CalotypeError(f"{type(self).__name__} has no `predict`. Give it one that takes and returns an image.")
        plan = plan_outputs(inputs, out, suffixes=IMAGE_SUFFIXES, overwrite=overwrite, skip_existing=skip_existing)
        process_each(plan, lambda source, target: write_image(target, self.predict(read_rgb(source))))

    def fold(self) -> None:
        """Rewrite the networks in a faster, equivalent form. The model is never trained or saved afterwards."""

    def graph(self) -> Graph:
        """Describe the ONNX export. The model is in float32 on the CPU, and folded."""
        raise CalotypeError(f"{type(self).__name__} has no ONNX export. Give it a `graph` method.")

    def further_graphs(self) -> dict[str, Graph]:
        """Describe any other ONNX files by name. The one called "editor" goes beside FILE.onnx as FILE-editor.onnx."""
        return {}

    def for_prediction(self, runtime: Runtime) -> None:
        """Turn freshly loaded weights into a predictor on `runtime`."""
        self.runtime = runtime
        self.eval().requires_grad_(False)
        if runtime.optimized:
            self.fold()
        runtime.place(self)
        self.eval().requires_grad_(False)
        keep_weights_ready(self)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Compute without gradients, in the runtime's precision."""
        runtime = self.runtime
        with torch.no_grad(), runtime.autocast(), runtime.true_float32(), runtime.fast_cpu_inference(self):
            yield
