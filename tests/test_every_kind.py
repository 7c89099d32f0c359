"""What the engine promises of any network. A new row of a recipe's table gets this test for free."""

import json

import pytest
from filelock import FileLock

import calotype
from calotype.engine.training import checks
from tests.every_kind import CASES
from tests.runs import ROOT, TORCHRUN, finish, started
from tests.shared import REFERENCE

TWO_PROCESSES = "--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--nproc-per-node=2"
# Only these get the further run: a GAN, BatchNorm with a masked loss, and a critic that looks across its batch.
ACCUMULATED = {"deblur-published", "depth-published", "reenact-warp"}


def data_for(case, tiny_runs):
    """The face mesh finds nothing in the demo's cartoons."""
    return tiny_runs.faces() if case == "face-guided" else tiny_runs.demo(CASES[case][0]).data


@pytest.fixture(scope="module")
def trained_on_two(request, tiny_runs):
    """A folder with a two-process run of each selected case, made once for all test processes."""
    selected = [item.callspec.params["case"] for item in request.session.items if item.parent is request.node]
    selected = [case for case in selected if case != "face-guided" or REFERENCE.is_dir()]
    out = tiny_runs.folder / "two-processes"
    with FileLock(tiny_runs.folder / "two-processes.lock"):
        if not out.exists():
            out.mkdir()
            data = {case: str(data_for(case, tiny_runs)) for case in selected}
            with started(*TORCHRUN, *TWO_PROCESSES, "-m", "tests.every_kind", out, json.dumps(data), cwd=ROOT) as job:
                finish(job)
    return out


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.shared] * (case == "face-guided")) for case in CASES]
)
def test_resume_two_processes_and_the_saved_model(case, trained_on_two, tiny_runs, monkeypatch):
    def train_or_reuse(*arguments, processes=1, **options):
        return trained_on_two / case if processes == 2 else calotype.train(*arguments, **options)

    assert (trained_on_two / case / "report.html").exists(), "The two-process launch failed before this run ended."
    monkeypatch.setattr(checks, "train", train_or_reuse)
    if case not in ACCUMULATED:
        monkeypatch.setattr(checks, "_check_accumulation", lambda *_: None)
    recipe, settings = CASES[case]
    calotype.check_recipe(recipe, data_for(case, tiny_runs), preset="tiny", settings=settings)
