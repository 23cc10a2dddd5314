"""Two models whose label has different classes."""

import numpy as np

from curation.core.label_numbers import as_numbers
from curation.core.labels import Label
from curation.scoring.estimates import Estimates


def estimates(classes, truths, answers):
    label = Label("uniform", "classes", classes)
    no_ages = [np.full(len(truths), np.nan, np.float32)] * 5
    numbers = ({label: as_numbers(label, words)} for words in (truths, answers))
    return Estimates(np.arange(len(truths)), *no_ages, *numbers)


def test_they_are_compared_on_the_classes_of_both():
    truths = ["cook", "guard", "nurse", None]
    old = estimates(("cook", "nurse"), truths, ["cook", "cook", "nurse", "cook"])
    new = estimates(("cook", "guard", "nurse"), truths, ["cook", "guard", "cook", "cook"])
    first, second = old.beside(new)
    (label,) = first.chances
    assert label.words == ("cook", "guard", "nurse")
    np.testing.assert_array_equal(first.hits(label), [1, 0, 1, np.nan])
    np.testing.assert_array_equal(second.hits(label), [1, 1, 0, np.nan])
