import numpy as np
import pytest
import torch

from calotype.recipes.face.categories import find_categories, usual_labels, with_rivals

FACTS = {"attribute_shares": [0.3, 0.6, 0.3, 0.1], "_categories": [[1, 2, 3]]}
NAN = np.nan


def drawn(*targets):
    return usual_labels(FACTS, np.random.default_rng(0).random((5000, 1, 4)), np.array([targets]))[:, 0]


def test_categories_are_found_among_other_attributes():
    random = np.random.default_rng(0)
    hair, eyes = np.eye(3)[random.integers(3, size=50)], np.eye(2)[random.integers(2, size=50)]
    labels = np.column_stack([random.random(50) < 0.2, hair, np.ones(50), eyes])
    assert find_categories(labels) == [[1, 2, 3], [5, 6]]


def test_a_drawn_image_has_one_class_as_often_as_the_data():
    labels = drawn(NAN, NAN, NAN, NAN)
    assert (labels[:, 1:].sum(1) == 1).all()
    assert labels.mean(0) == pytest.approx(FACTS["attribute_shares"], abs=0.02)


@pytest.mark.parametrize(("asked", "others"), [(1, [0, 0]), (0, [0.75, 0.25]), (0.6, [0.3, 0.1])])
def test_the_other_classes_share_what_is_left(asked, others):
    assert drawn(NAN, asked, NAN, NAN).mean(0)[1:] == pytest.approx([asked, *others], abs=0.02)


def test_an_edit_gives_the_other_classes_what_is_left():
    targets = torch.tensor([[NAN, NAN, 1, NAN], [1, NAN, 0.5, NAN], [1, NAN, NAN, NAN]])
    expected = [[NAN, 0, 1, 0], [1, 0.25, 0.5, 0.25], [1, NAN, NAN, NAN]]
    np.testing.assert_equal(with_rivals(FACTS, targets).numpy(), expected)
