"""`calotype.evaluate`, and the rows that `eval` writes."""

import csv
import json
import random
from statistics import fmean

import numpy as np
import pytest
import torch

import calotype
from calotype.engine.reporting.example_rows import write_rows
from tests.engine.toys import Squares, Staged, ToyScorer
from tests.runs import ON_CPU, toy

HERE = {"device": "cpu", "precision": "fp32"}


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_evaluate_gives_what_eval_prints_and_writes(train, cli, tmp_path):
    run = train("run", recipe="Staged", steps=1).folder
    before = random.getstate(), torch.get_rng_state().tolist()
    result = calotype.evaluate(run, tmp_path, recipe=toy("Staged"), **HERE)
    assert (random.getstate(), torch.get_rng_state().tolist()) == before
    assert fmean(row["error"] for row in result.rows) == pytest.approx(result.scores["error"])
    assert fmean(row["copy/error"] for row in result.rows) == pytest.approx(result.baselines["copy"]["error"])

    command = "eval", toy("Staged"), "--model", run, "--data", tmp_path, *ON_CPU
    assert json.loads(cli(*command, "--json", "--rows", tmp_path / "rows.json").out) == result.as_json()
    assert json.loads((tmp_path / "rows.json").read_text()) == result.rows
    assert cli(*command, "--rows", tmp_path / "rows.CSV").code == 0
    assert [float(row["error"]) for row in read_table(tmp_path / "rows.CSV")] == [row["error"] for row in result.rows]

    refused = cli(*command, "--rows", tmp_path / "rows.json")
    assert refused.code == 1 and "--overwrite" in refused.err and not refused.out
    assert cli(*command, "--rows", tmp_path / "rows.json", "--overwrite").code == 0
    assert cli(*command, "--rows", tmp_path / "rows.xlsx").code == 2
    assert "is an input" in cli(*command, "--data", tmp_path / "rows.CSV", "--rows", tmp_path / "rows.CSV").err


def test_a_scorer_summarises_with_public_names_and_rows_keep_their_examples(train, monkeypatch):
    class Named(Squares):
        def identify(self, index):
            return {"name": f"square-{index}"}

    class Spread(ToyScorer):
        def measure(self, batch):
            return {"number": batch.index.double(), "helper": batch.index, "features": batch.source.flatten(1)}

        def summarise(self, rows):
            return calotype.Scores({"spread": rows["features"].std()}, {"flat": {"spread": np.float32(0)}})

    run = train("run", recipe="Staged", steps=1).folder
    monkeypatch.setattr(Staged, "scorer_type", Spread)
    result = calotype.evaluate(run, Named(unreadable=(0, 5)), recipe=Staged, **HERE)
    assert result.rows == [{"index": n, "name": f"square-{n}", "number": n} for n in range(1, 35) if n != 5]
    assert json.loads(json.dumps(result.as_json()))["count"] == 33


def test_names_stay_text_in_a_spreadsheet_and_exact_in_json(tmp_path):
    formulas = ["=1+1.png", "+1", "-a.png", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1"]
    plain = ['a,"b";=1\n.png', "永.png", "007"]
    rows = [{"name": name, "=psnr": -1.5} for name in formulas + plain]
    rows.append({"name": "caf\udce9.png", "=psnr": float("inf"), "late": 2})
    for suffix in (".csv", ".json"):
        write_rows(tmp_path / f"rows{suffix}", rows)
    table = read_table(tmp_path / "rows.csv")
    assert [row["name"] for row in table] == [*(f"'{name}" for name in formulas), *plain, "caf\\udce9.png"]
    assert [(row["'=psnr"], row["late"]) for row in table[-2:]] == [("-1.5", ""), ("inf", "2")]
    assert json.loads((tmp_path / "rows.json").read_bytes()) == [*rows[:-1], rows[-1] | {"=psnr": None}]
