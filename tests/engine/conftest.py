import pytest

from tests.runs import ON_CPU, toy


@pytest.fixture
def train(cli, tmp_path):
    """Train a toy through the command line; the result also has the run `folder`."""

    def run(out, *flags, recipe="Dropping", code=0, **settings):
        pairs = (f"--set={key.replace('__', '.')}={value}" for key, value in settings.items())
        result = cli("train", toy(recipe), "--data", tmp_path, "--out", tmp_path / out, *ON_CPU, *flags, *pairs)
        assert result.code == code, result.err
        result.folder = tmp_path / out
        return result

    return run
