"""The data sets and reference cases in ../shared, which tests read in place."""

import os
import runpy
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("CALOTYPE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
DATA = SHARED / "data"
REFERENCE = SHARED / "reference"


def unavailable(reason):
    """Skip a test, or fail it where nothing may be skipped."""
    if os.environ.get("CALOTYPE_NO_SKIPS"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def seeded_weights(manifest):
    """The tensors behind a reference case, by the original's names."""
    return runpy.run_path(str(REFERENCE / "seeded.py"))["seeded_weights"](manifest)
