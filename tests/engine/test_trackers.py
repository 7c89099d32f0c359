"""The real clients of W&B and MLflow, offline. Wherever they might call, a port of ours refuses them."""

import json
import os
import struct

import pytest

from calotype.engine.reporting import tracker_clients
from tests.runs import assert_same_run, metrics


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
        monkeypatch.setenv(name, os.environ["CALOTYPE_MIRROR"])
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("WANDB_MODE", "offline")


def wandb_records(file):
    """The file is LevelDB's log: a header, then blocks of 32 kB whose chunks join up into records."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, record = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if (room := -at % 32768) in range(1, 7):
            at += room
        _, length, kind = struct.unpack_from("<IHB", content, at)
        record, at = record + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(record)
            record = b""


def test_wandb_gets_every_step_and_a_resume_continues_its_run(train, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")  # For the import in this process.
    train("run", steps=3, tracker="wandb")
    result = train("run", steps=8)
    assert "has failed" not in result.err
    starts = [list(wandb_records(file)) for file in sorted(result.folder.glob("tracking/wandb/offline-*/*.wandb"))]
    runs = [record.run for records in starts for record in records if record.HasField("run")]
    assert len(starts) == 2 and len({(run.run_id, run.project) for run in runs}) == 1
    logged = []
    for record in starts[0] + starts[1]:
        logged.append({item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item})
    losses = {row["step"]: row["train/generator"] for row in logged if "train/generator" in row}
    assert losses == {line["step"]: line["losses"]["generator"] for line in metrics(result.folder)}
    assert [row["step"] for row in logged if "scores/error" in row] == [3, 4, 8]
    assert [row["step"] for row in logged if "previews/output" in row] == [3, 8]


def test_mlflow_gets_every_step_and_a_resume_continues_its_run(train, tmp_path):
    train("run", steps=3, tracker="mlflow")
    result = train("run", steps=8)
    assert "has failed" not in result.err
    [tracked] = [path.parent for path in tmp_path.glob("mlruns/*/*/metrics")]
    losses = [line.split()[1:3] for line in (tracked / "metrics/train/generator.l2").read_text().splitlines()]
    assert losses == [[str(line["losses"]["generator/l2"]), str(line["step"])] for line in metrics(result.folder)]
    assert [(tracked / name).read_text() for name in ("params/steps", "tags/steps after step 3")] == ["3", "8"]
    assert len(list(tracked.glob("artifacts/images/output*.png"))) == 2
    assert_same_run(result.folder, train("untracked").folder)


@pytest.mark.parametrize(
    ("client", "said"),
    [
        ("raise ConnectionError('no\\nserver')", "failed: no server. The run is not affected"),
        ("import os; os._exit(9)", "ended with code 9"),
        ("import time; time.sleep(600)", "still busy"),
    ],
)
def test_a_client_that_fails_crashes_or_hangs_never_stops_training(client, said, train, tmp_path, monkeypatch):
    (tmp_path / "mlflow.py").write_text(client)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    if "sleep" in client:
        monkeypatch.setattr(tracker_clients, "SECONDS_TO_FINISH", 0.1)
    result = train("run", tracker="mlflow")
    assert result.err.count(said) == 1 and len(metrics(result.folder)) == 8
