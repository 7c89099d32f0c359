import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calotype.engine.config.resolve import parse_assignment, resolve
from calotype.errors import UsageError
from calotype.recipes.deblur.loss_string import parse_loss
from calotype.recipes.deblur.settings import DeblurSettings

SPELLINGS = {"l1": ["L1", "ABS"], "mse": ["MSE", "L2"], "psnr": ["PSNR"], "adversarial": ["ADV", "GAN"]}


@st.composite
def losses(draw):
    weights = draw(st.dictionaries(st.sampled_from(list(SPELLINGS)), st.floats(1e-30, 1e30), min_size=1))
    space = draw(st.sampled_from(["", " ", "\t"]))
    case = draw(st.sampled_from([str.upper, str.lower, str.title]))
    style = draw(st.sampled_from(["{!r}", "{:.17e}", "{:.17E}"]))
    terms = [
        f"{style.format(weight)}{space}*{space}{case(draw(st.sampled_from(SPELLINGS[name])))}"
        for name, weight in weights.items()
    ]
    return f"{space}+{space}".join(terms), weights


def read_plainly(text):
    """A second reader, which leaves numbers to Python and tries each way to cut the text into terms."""
    weight, _, name = text.rpartition("*")
    for canonical, spellings in SPELLINGS.items():
        if name.strip().upper() in spellings:
            try:
                return {canonical: float(weight or 1)}
            except ValueError:
                pass
    for cut in (index for index, letter in enumerate(text) if letter == "+"):
        if (left := read_plainly(text[:cut])) and (right := read_plainly(text[cut + 1 :])):
            return left | right
    return None


@given(losses())
def test_any_way_of_writing_gives_the_weights(loss):
    text, weights = loss
    assert parse_loss(text) == weights


@given(losses(), st.data())
def test_a_cut_or_altered_string_is_read_rightly_or_refused(loss, data):
    start = data.draw(st.integers(0, len(loss[0])))
    stop = data.draw(st.sampled_from([start, start + 1, len(loss[0])]))
    inserted = data.draw(st.text("0123456789.eE+-*,_ Ll", max_size=2) | st.text(max_size=2))
    text = loss[0][:start] + inserted + loss[0][stop:]
    try:
        settings = resolve(DeblurSettings, {"loss.terms": text})
    except UsageError as error:
        assert "loss.terms" in str(error)
    else:
        weights = parse_loss(settings.loss.terms)
        assert weights == {name: weight for name, weight in read_plainly(text).items() if weight}
        assert all(0 < weight < math.inf for weight in weights.values())


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("L1", {"l1": 1}),
        ("1*L1+0*ADV", {"l1": 1}),
        ("mse+1e+2*gan", {"mse": 1, "adversarial": 100}),
        (".5*abs + 3.*Adv", {"l1": 0.5, "adversarial": 3}),
    ],
)
def test_from_the_command_line(text, weights):
    assert parse_loss(resolve(DeblurSettings, parse_assignment(f"loss.terms={text}")).loss.terms) == weights


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "not a term"),
        ("1*L1+", "not a term"),
        ("-1*L1", "not a term"),
        ("0,5*L1", "not a term"),
        ("nan*L1", "not a term"),
        ("1*VGG", "no loss VGG; use L1"),
        ("1*L1+2*ABS", "repeats"),
        ("1e999*L1", "too large"),
        ("0*L1", "every weight is 0"),
    ],
)
def test_refusals_give_the_reason(text, reason):
    with pytest.raises(UsageError, match=reason):
        resolve(DeblurSettings, {"loss.terms": text})
