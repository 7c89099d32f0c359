"""What scores mean, and whether a run's say that training helped."""

from typing import Any, NamedTuple

from calotype.engine.contract.scorer import Scorer
from calotype.engine.reporting.curves import Chart

_HIGHER = {"psnr", "ssim", "accuracy", "delta1", "delta2", "delta3"}
_LOWER = {"l1", "mse", "rmse", "mae", "irmse", "imae", "rel", "lpips", "fid", "kid", "leak"}


class Meaning(NamedTuple):
    unit: str
    higher_is_better: bool | None

    def __str__(self) -> str:
        direction = {True: "higher is better", False: "lower is better", None: ""}[self.higher_is_better]
        return ", ".join(filter(None, [self.unit, direction]))

    def amount(self, value: float, digits: int = 4) -> str:
        return f"{float(f'{value:.{digits}g}'):g} {self.unit}".rstrip()

    def merit(self, value: float) -> float:
        return value if self.higher_is_better else -value

    def compare(self, value: float, other: float) -> str:
        if value == other:
            return "the same as"
        direction = "better" if self.merit(value) > self.merit(other) else "worse"
        return f"{self.amount(abs(value - other), 2)} {direction} than"


def meaning_of(metric: str, scorer: Scorer[Any] | None) -> Meaning:
    """The usual metrics are known by a word of their names, as in `aligned_psnr`."""
    words = set(metric.replace("/", "_").split("_"))
    unit = (scorer.units.get(metric) if scorer else None) or ("dB" if "psnr" in words else "")
    if scorer and metric == scorer.main_score:
        return Meaning(unit, scorer.higher_is_better)
    return Meaning(unit, True if words & _HIGHER else False if words & _LOWER else None)


def best_step(chart: Chart, meaning: Meaning) -> int:
    """Among the steps that were trained; 0 if none of them has a score."""
    scores = chart.get("validation", {})
    return max((step for step in scores if step > 0), key=lambda step: meaning.merit(scores[step]), default=0)


def verdict(metric: str, chart: Chart, meaning: Meaning, latest: int) -> list[str]:
    """Sentences on the main score. The first holds it against the starting model or, without one, the baselines."""
    if latest not in chart.get("validation", {}):
        return ["Training has gone wrong.", f"At step {latest:,} the {metric} is not a finite number."]
    scores, best = chart["validation"], best_step(chart, meaning)
    rivals = _rivals(chart, meaning, best, latest)
    sentences = [f"The best {metric} ({meaning}) is {meaning.amount(scores[best])}, at step {best:,}."]
    sentences += [
        f"At its best it is {meaning.compare(scores[best], score)} {name}, which scores {meaning.amount(score)}."
        for name, score in rivals.items()
    ]
    if latest != best:
        gap = meaning.compare(scores[latest], scores[best])
        sentences.append(f"The latest step is {gap} the best, in best.safetensors.")
    if not rivals:
        return ["There is nothing to compare this run with yet.", *sentences]
    if meaning.merit(scores[best]) > meaning.merit(next(iter(rivals.values()))):
        return ["Training helped.", *sentences]
    lost_to_baseline = 0 not in scores and len(chart) > 1
    return ["The model does not beat its baselines yet." if lost_to_baseline else "Training did not help.", *sentences]


def _rivals(chart: Chart, meaning: Meaning, best: int, latest: int) -> dict[str, float]:
    """The scores to hold the best step against, the most telling first."""
    scores = chart["validation"]
    first = min(scores)
    rivals = {"the starting model": scores[0]} if first == 0 else {}
    baselines = {name: series.get(best, series[max(series)]) for name, series in chart.items() if name != "validation"}
    if baselines:
        strongest = max(baselines, key=lambda name: meaning.merit(baselines[name]))
        rivals[f"the strongest baseline, {strongest}"] = baselines[strongest]
    if first not in (0, latest):
        rivals[f"step {first:,}"] = scores[first]
    return rivals
