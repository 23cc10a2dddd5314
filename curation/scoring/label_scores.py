"""Scores of the labels of words: each one's accuracy, and the field's two scores over all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from curation.core.label_numbers import Values, answers, is_known
from curation.core.labels import further
from curation.scoring.estimates import Estimates, hits
from curation.scoring.intervals import Floats, Score
from curation.scoring.records import BALANCED, INSTANCE_F1, MEAN_ACCURACY

_MOST_LABELS_IN_A_GROUP = 10  # PETA's hundred, in every group, would take minutes


def label_scores(rows: Estimates, is_group: bool = False) -> dict[str, Score]:
    """Of many further labels, a group has only the scores over all."""
    others = further(rows.truths)
    left_out = others if is_group and len(others) > _MOST_LABELS_IN_A_GROUP else []
    scores = {}
    balanced = []
    for label, truth in rows.truths.items():
        right = rows.hits(label)
        words = answers(truth)
        has_two_words = len(np.unique(words[~np.isnan(right)])) > 1
        balanced.append(Score(np.where(has_two_words, right, np.nan), words, is_share=True))
        if label not in left_out:
            scores[f"{label.name}_accuracy"] = Score(right, is_share=True)
            scores[f"{label.name}{BALANCED}"] = balanced[-1]
    if others:
        scores[MEAN_ACCURACY] = _mean_accuracy(balanced)
        scores[INSTANCE_F1] = _instance_f1(rows)
    return scores


def _mean_accuracy(balanced: Sequence[Score]) -> Score:
    """The mean of those balanced accuracies that there are."""
    scored = [score for score in balanced if score.rows]
    if not scored:
        return balanced[0]
    means, pulls = zip(*map(_mean_and_pulls, scored), strict=True)
    known = np.any([score.known for score in scored], axis=0)
    mean = _as_mean_of_rows(float(np.mean(means)), np.mean(pulls, axis=0), known)
    # Allow for one more row in each class that goes the other way.
    sizes = [[rows.sum() for rows in score.rows_by_class()] for score in scored]
    row_weights = [1 / (size * len(each) * len(scored)) for each in sizes for size in each]
    return replace(mean, unseen_variance=float(np.square(row_weights).sum()))


def _instance_f1(rows: Estimates) -> Score:
    """The harmonic mean of the pictures' mean precision and mean recall, over what is labelled.

    A picture's attributes are its yeses, its classes and `female`. One that has none has no
    recall, and one that is given none has no precision.
    """
    true, given, both = np.zeros((3, len(rows)))
    known = np.zeros(len(rows), bool)
    for label, truth in rows.truths.items():
        chances = rows.chances[label]
        counts = is_known(truth) & is_known(chances)
        known |= counts
        true += counts & _is_attribute(truth)
        given += counts & _is_attribute(chances)
        both += (rows.hits(label) == 1) & _is_attribute(truth)
    if not true.any():
        return Score(hits(known, np.zeros_like(known)))
    if not both.any():
        return _as_mean_of_rows(0, both, known)
    precision, of_precision = _mean_and_pulls(_shares(both, given))
    recall, of_recall = _mean_and_pulls(_shares(both, true))
    total = precision + recall
    pulls = 2 * (recall**2 * of_precision + precision**2 * of_recall) / total**2
    return _as_mean_of_rows(2 * precision * recall / total, pulls, known)


def _is_attribute(numbers: Values) -> NDArray[np.bool_]:
    return is_known(numbers) if numbers.ndim > 1 else answers(numbers) == 1


def _shares(part: Floats, whole: Floats) -> Score:
    return Score(np.where(whole > 0, part / whole.clip(1), np.nan).astype(np.float32))


def _mean_and_pulls(score: Score) -> tuple[float, Floats]:
    """The score, and how far each row moves it. The pulls add up to 0."""
    deviations = np.zeros(len(score.values))
    means = []
    for rows in score.rows_by_class():
        means.append(score.values[rows].mean(dtype=float))
        deviations[rows] = score.values[rows] - means[-1]
    return float(np.mean(means)), deviations * score.weights


def _as_mean_of_rows(value: float, pulls: Floats, known: NDArray[np.bool_]) -> Score:
    """The delta method: values with this mean, whose spread over people gives its interval."""
    values = np.where(known, value + pulls * known.sum(), np.nan)
    return Score(values.astype(np.float32), is_share=True, is_derived=True)
