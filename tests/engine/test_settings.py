import json
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

import calotype
from calotype.engine.config.resolve import parse_assignment, resolve
from calotype.errors import UsageError
from calotype.media.text.yaml_json import parse_yaml
from tests.engine.toys import Network, Staged, ToySettings


def test_files_merge_from_left_to_right_and_flags_win(train, tmp_path):
    (tmp_path / "a.yaml").write_text("seed: 1\nsize: 5\nsteps: 1e2\ngenerator: {lr: 2e-4, schedule: {gamma: 0.1}}")
    (tmp_path / "b.yaml").write_text("Seed: 2\nsize: 6\ngenerator.schedule.warmup: 1 epoch")
    result = train("run", "--config", tmp_path / "a.yaml", "--config", tmp_path / "b.yaml", "--size", 7, "--dry-run")
    settings = parse_yaml(result.out, "output")
    assert (settings["seed"], settings["size"], settings["steps"], settings["generator"]["lr"]) == (2, 7, 100, 2e-4)
    schedule = settings["generator"]["schedule"]
    assert (schedule["kind"], schedule["gamma"], schedule["warmup"]) == ("step", 0.1, "1 epochs")
    assert not result.folder.exists()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("batchsize=4", "Did you mean batch_size?"),
        ("lr=1", "Did you mean generator.lr or critic.lr?"),
        ("generator=1", "section"),
        ("generator.lr=-1", "generator.lr cannot be -1"),
        ("generator.lr=.nan", "generator.lr"),
        ("generator.ema=false", "generator.ema"),
        ("generator.clip_value=true", "generator.clip_value"),
        ("critic.schedule.kind=step", "needs `every`"),
        ("save_every=soon", "save_every"),
        ("steps=2.5", "steps"),
        ("steps=true", "steps"),
        ("accumulate=9", "exceeds"),
        ("steps", "KEY=VALUE"),
        ("generator.betas=[0.1,", "generator.betas"),
    ],
)
def test_a_bad_setting_is_named_before_anything_is_written(train, assignment, message):
    result = train("run", "--set", assignment, code=2)
    assert message in result.err
    assert not result.folder.exists()


def test_a_later_length_replaces_an_earlier_one_in_the_other_unit():
    assert resolve(ToySettings, {"epochs": 2}).steps is None
    assert resolve(ToySettings, {"epochs": 2}, {"steps": 5}).epochs is None
    with pytest.raises(UsageError, match="either"):
        resolve(ToySettings, {"epochs": 2, "steps": 5})


class OpenNetwork(Network):
    options: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it


class OpenSettings(ToySettings):
    network: OpenNetwork = OpenNetwork()
    weights: dict[str, float] = {"l1": 1.0, "ssim": 0.5}  # noqa: RUF012
    names: dict[int, str] | None = None


@pytest.mark.parametrize(
    ("assignments", "expected"),
    [
        (["Network.Options.Norm_type=null", "network.options.d=[[1]]"], {"Norm_type": None, "d": [[1]]}),
        (["network.options={a: 1}", "network.options.b=true"], {"a": 1, "b": True}),
        (["network.options.a=1", "network={options: {b: 2}}"], {"b": 2}),
        (["network.options.a=1", "network.options={}"], {}),
        (["network.options={a: {b: 1, c: {}}}", "network.options.a.b=2"], {"a": {"b": 2, "c": {}}}),
        (["network.options={features.3: 1}", "network.options.features.8=2"], {"features.3": 1, "features.8": 2}),
    ],
)
def test_a_dictionary_is_set_whole_or_by_entry_and_is_read_back(assignments, expected):
    settings = resolve(OpenSettings, *map(parse_assignment, assignments))
    assert settings.network.options == expected
    assert resolve(OpenSettings, settings.model_dump(mode="json")) == settings


def test_a_dictionary_keeps_the_entries_of_its_default_and_checks_its_types():
    settings = resolve(OpenSettings, {"weights.L1": 2, "weights.tv": 3}, {"weights": {"gan": 4}, "names": {1: "a"}})
    assert (settings.weights, settings.names) == ({"l1": 2, "ssim": 0.5, "gan": 4}, {1: "a"})
    for value in ("much", True):
        with pytest.raises(UsageError, match=r"weights\.tv"):
            resolve(OpenSettings, {"weights.tv": value})


def test_a_dictionary_survives_a_resume_and_init_replaces_the_presets(tmp_path):
    class Open(Staged):
        settings_type, presets = OpenSettings, {"small": {"steps": 1, "network.options": {"depth": 2}}}

    first = calotype.train(Open, tmp_path, tmp_path / "first", settings={"network.options": {"a.b": [1]}})
    calotype.train(Open, tmp_path, first, settings={"steps": 2})
    second = calotype.train(Open, tmp_path, tmp_path / "second", init=first)
    assert calotype.load(second, recipe=Open).settings.network.options == {"a.b": [1]}
    with pytest.raises(UsageError, match=r"network\.options: "):
        calotype.train(Open, tmp_path, first, settings={"network.options.c": 1})


numbers = st.integers(-(10**9), 10**9) | st.floats(allow_nan=False, allow_infinity=False)


@given(numbers | st.booleans() | st.none() | st.lists(numbers) | st.from_regex(r"[a-z #:*=]*", fullmatch=True))
def test_set_reads_back_any_value(value):
    assert parse_assignment(f"a.b={json.dumps(value)}") == {"a.b": value}


@pytest.mark.parametrize("text", ["1*L1 + 3*ADV", "C:\\fonts\\a #2.ttf", "timm/resnet18.a1_in1k", "2 epochs", "a=b"])
def test_set_takes_plain_text_as_it_is(text):
    assert parse_assignment(f"key={text}") == {"key": text}


@given(st.sampled_from(["generator.betas=[0.5, 0.9]", "generator.lr=2e-4", "critic={ema: 0.5}"]), st.data())
def test_an_altered_assignment_gives_valid_settings_or_our_error(text, data):
    start = data.draw(st.integers(0, len(text)))
    altered = text[:start] + data.draw(st.text(max_size=3)) + text[data.draw(st.integers(start, len(text))) :]
    try:
        settings = resolve(ToySettings, parse_assignment(altered))
    except UsageError as error:
        assert len(str(error)) > 20
    else:
        assert resolve(ToySettings, json.loads(json.dumps(settings.model_dump(mode="json")))) == settings


@pytest.mark.parametrize(
    ("asked", "width", "batch_size"), [({}, 9, 4), ({"network.width": 3}, 3, 4), ({"accumulate": 6}, 6, 8)]
)
def test_a_preset_suits_its_data_unless_the_user_says_otherwise(tmp_path, asked, width, batch_size):
    class Suited(Staged):
        @classmethod
        def suit_preset(cls, preset, root):
            return {"network.width": 9, "batch_size": 4}

    for steps in (1, 2):
        run = calotype.train(Suited, tmp_path, tmp_path / "run", settings=asked | {"steps": steps}, device="cpu")
    settings = calotype.load(run, recipe=Suited).settings
    assert (settings.network.width, settings.batch_size) == (width, batch_size)
