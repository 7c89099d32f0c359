"""The README.md of a model's repository on the Hugging Face hub."""

from typing import Any

from huggingface_hub import ModelCardData

from calotype.engine.config.resolve import without_unused
from calotype.engine.contract.model import Model
from calotype.engine.contract.registry import recipe_names
from calotype.engine.reporting.model_summary import count_parameters
from calotype.engine.storage.model_file import MODEL_FILE, Header
from calotype.media.text.yaml_json import dump_yaml
from calotype.restoration.model import ImageModel
from calotype.restoration.spandrel_export import BareNetwork

SPANDREL_FILE = "spandrel.safetensors"


def model_card(title: str, header: Header, model: Model[Any], bare: BareNetwork | None) -> str:
    metadata = ModelCardData(
        library_name="calotype",
        pipeline_tag="image-to-image" if isinstance(model, ImageModel) else None,
        tags=["calotype", header.recipe, *(["spandrel"] if bare else [])],
    )
    facts = {
        "Recipe": header.recipe,
        "Parameters": f"{count_parameters(model):,}",
        "Training steps": f"{header.step:,}",
        "Origin": header.origin,
        "Licence": header.licence,
    }
    parts = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {title}",
        _table(["", ""], [[name, value] for name, value in facts.items()]),
        *_use(header, bare),
        *_scores(header.validation or {}),
        "## Settings",
        f"```yaml\n{dump_yaml(without_unused(model.settings))}```",
    ]
    return "\n\n".join(parts) + "\n"


def _use(header: Header, bare: BareNetwork | None) -> list[str]:
    recipe = "" if header.recipe in recipe_names() else ', recipe="path/to/file.py:Class"'
    parts = [
        "## Use",
        f"`{MODEL_FILE}` is for calotype. Put this repository's name in place of OWNER/REPO.",
        f'```python\nimport calotype\n\nmodel = calotype.load("hf:OWNER/REPO"{recipe})\n```',
    ]
    if bare:
        opens = f"`{SPANDREL_FILE}` is the bare {bare.architecture}, for spandrel, chaiNNer and ComfyUI."
        parts.append(" ".join([opens, *bare.differences]))
    return parts


def _scores(validation: dict[str, Any]) -> list[str]:
    if not validation.get("scores"):
        return []
    columns = {"model": validation["scores"], **validation["baselines"]}
    rows = []
    for metric in validation["scores"]:
        rows.append([metric, *(_number(scores.get(metric)) for scores in columns.values())])
    about = f"On the run's {validation['count']:,} validation examples, at step {validation['step']:,}."
    return ["## Scores", about, _table(["", *columns], rows)]


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def _table(heading: list[str], rows: list[list[str]]) -> str:
    lines = []
    for row in (heading, ["---"] * len(heading), *rows):
        cells = [" ".join(cell.split()).replace("|", r"\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
