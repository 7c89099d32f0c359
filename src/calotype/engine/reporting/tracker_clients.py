"""The process that hands a run's records to W&B or MLflow. It reads them from standard input, and imports no torch."""

import json
import os
import re
import signal
import sys
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from calotype.atomic import write_text
from calotype.engine.runtime.signals import STOP_SIGNALS

SECONDS_TO_FINISH = 60

_SECONDS_PER_BATCH = 1.0
_PROJECT = "calotype"
# The clients' reports to their makers, and W&B's survey of the machine, which asks a cloud's metadata service.
_PRIVATE = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
    "WANDB_X_DISABLE_META": "true",
    "WANDB_X_DISABLE_STATS": "true",
}


class Record(NamedTuple):
    kind: str
    step: int
    time: float
    content: Any


class WeightsAndBiases:
    def __init__(self, run: Path, settings: dict[str, Any], step: int, known: dict[str, Any]) -> None:
        import wandb

        self._run = wandb.init(
            id=known.get("id"),
            entity=known.get("entity") or None,
            project=known.get("project") or os.environ.get("WANDB_PROJECT", _PROJECT),
            name=None if known else os.environ.get("WANDB_NAME", run.name),
            dir=os.environ.get("WANDB_DIR", run / "tracking"),
            resume="allow",
            settings=wandb.Settings(console="off"),
        )
        self._run.config.update(settings, allow_val_change=True)
        # W&B's own step may never go back, as ours does after a kill or --from-step.
        self._run.define_metric("*", step_metric="step")
        self.identity = {"id": self._run.id, "entity": self._run.entity, "project": self._run.project}

    def add_metrics(self, records: list[Record]) -> None:
        for record in records:
            self._run.log(record.content | {"step": record.step})

    def add_picture(self, step: int, name: str, path: str) -> None:
        import wandb

        self._run.log({f"previews/{name}": wandb.Image(path), "step": step})

    def end(self, outcome: str) -> None:
        self._run.finish(exit_code=int(outcome == "failed"))


class MLflow:
    def __init__(self, run: Path, settings: dict[str, Any], step: int, known: dict[str, Any]) -> None:
        os.environ.setdefault("MLFLOW_TRACKING_URI", (run.parent / "mlruns").as_uri())
        os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
        if not (known or "MLFLOW_EXPERIMENT_ID" in os.environ):
            os.environ.setdefault("MLFLOW_EXPERIMENT_NAME", _PROJECT)
        import mlflow

        tracked = mlflow.start_run(run_id=known.get("id"), run_name=None if known else run.name)
        self._client, self._id = mlflow.MlflowClient(), tracked.info.run_id
        self.identity = {"id": self._id}
        texts, first = {_mlflow_name(key): str(value) for key, value in settings.items()}, tracked.data.params
        mlflow.log_params({key: text for key, text in texts.items() if key not in first})
        for key, text in texts.items():
            if first.get(key, text) != text:  # A parameter can never be changed.
                mlflow.set_tag(f"{key} after step {step}", text)

    def add_metrics(self, records: list[Record]) -> None:
        from mlflow.entities import Metric

        metrics = []
        for record in records:
            for name, value in record.content.items():
                metrics.append(Metric(_mlflow_name(name), value, round(1000 * record.time), record.step))
        self._client.log_batch(self._id, metrics)

    def add_picture(self, step: int, name: str, path: str) -> None:
        from PIL import Image

        with Image.open(path) as picture:
            key = re.sub(r"[^A-Za-z0-9_-]", "_", name)
            self._client.log_image(self._id, picture, key=key, step=step, synchronous=True)

    def end(self, outcome: str) -> None:
        import mlflow

        mlflow.end_run("FAILED" if outcome == "failed" else "FINISHED")


def _mlflow_name(name: str) -> str:
    """The file store makes a path of each name, so "train/generator" cannot stand beside "train/generator/l1"."""
    section, slash, rest = re.sub(r"[^\w/. -]", "_", name).partition("/")
    return section + slash + rest.replace("/", ".")


def track(name: str, records: SimpleQueue[Record]) -> None:
    if not find_spec(name):
        raise ImportError(f"{name} is missing. Install calotype with its extra: `.[{name}]`")
    start = records.get()
    run, settings = Path(start.content[0]), start.content[1]
    note = run / "tracking" / f"{name}.json"
    note.parent.mkdir(exist_ok=True)
    known = json.loads(note.read_bytes()) if note.exists() else {}
    client = (WeightsAndBiases if name == "wandb" else MLflow)(run, settings, start.step, known)
    write_text(note, json.dumps(client.identity))
    while True:
        batch = [records.get()]
        batch += [records.get() for _ in range(records.qsize())]
        client.add_metrics([record for record in batch if record.kind == "metrics"])
        for record in batch:
            if record.kind == "picture":
                client.add_picture(record.step, *record.content)
        if batch[-1].kind == "end":
            client.end(batch[-1].content)
            return
        time.sleep(_SECONDS_PER_BATCH)


def _read(records: SimpleQueue[Record]) -> None:
    """Keep the pipe empty, so that training never waits for the client."""
    # Not through sys.stdin, whose lock the interpreter needs in order to exit.
    with open(sys.stdin.fileno(), "rb", closefd=False) as lines:
        for line in lines:
            if line.endswith(b"\n"):
                record = Record(*json.loads(line))
                records.put(record)
                if record.kind == "end":
                    break
        else:  # The training process was killed.
            records.put(Record("end", 0, time.time(), "failed"))
    time.sleep(2 * SECONDS_TO_FINISH)
    os._exit(1)


def main(name: str) -> int:
    for number in STOP_SIGNALS:  # The training process decides when to stop, and has records to send until then.
        signal.signal(number, signal.SIG_IGN)
    os.environ.update(_PRIVATE | dict(os.environ))
    records: SimpleQueue[Record] = SimpleQueue()
    threading.Thread(target=_read, args=(records,), daemon=True).start()
    try:
        track(name, records)
    except Exception as error:
        print(" ".join(str(error).split()) or type(error).__name__, flush=True)
        os._exit(1)  # The clients' exit handlers would go on trying, or call the run finished.
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
