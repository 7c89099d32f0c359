"""What networks are made of, for `info` and the report."""

from dataclasses import dataclass

from torch import nn


@dataclass(frozen=True)
class LayerSummary:
    """A module with weights, or a run of alike neighbours shown once."""

    name: str
    kind: str
    parameters: int
    parts: tuple["LayerSummary", ...]


def summarise_layers(module: nn.Module, depth: int) -> tuple[LayerSummary, ...]:
    """The children of `module` that have weights, down to `depth` levels."""
    runs: list[list[tuple[str, nn.Module]]] = []
    for name, child in module.named_children():
        if runs and name.isdigit() and _shapes(child) == _shapes(runs[-1][0][1]):
            runs[-1].append((name, child))
        elif _shapes(child):
            runs.append([(name, child)])
    return tuple(_summarise_run(run, depth) for run in runs)


def _summarise_run(run: list[tuple[str, nn.Module]], depth: int) -> LayerSummary:
    name, layer = run[0]
    kind = _kind(layer)
    if len(run) > 1:
        name, kind = f"{name}-{run[-1][0]}", f"{len(run)} x {kind}"
    parts = summarise_layers(layer, depth - 1) if depth > 1 else ()
    return LayerSummary(name, kind, len(run) * count_parameters(layer), parts)


def layer_table(module: nn.Module) -> list[tuple[str, str, str, int]]:
    """Name, type, the largest weight's shape and the parameter count of each layer that has its own."""
    rows = []
    for name, layer in module.named_modules():
        if own := list(layer.parameters(recurse=False)):
            shape = " x ".join(map(str, max(own, key=lambda each: each.numel()).shape))
            rows.append((name, type(layer).__name__, shape, sum(each.numel() for each in own)))
    return rows


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _shapes(module: nn.Module) -> list[tuple[int, ...]]:
    return [tuple(parameter.shape) for parameter in module.parameters()]


def _kind(module: nn.Module) -> str:
    kind = type(module).__name__
    if isinstance(module, nn.Linear):
        return f"{kind} {module.in_features}→{module.out_features}"
    if isinstance(module, nn.modules.conv._ConvNd):
        return f"{kind} {'x'.join(map(str, module.kernel_size))} {module.in_channels}→{module.out_channels}"
    return kind
