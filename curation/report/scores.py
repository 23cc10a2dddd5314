"""Plots of a run: its curves, and where its estimates go wrong."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from curation.report.figures import BLUE, GREY, INK, ORANGE, as_bytes, figure
from curation.scoring.records import (
    BALANCED,
    CURVES,
    MEAN_ACCURACY,
    AgeCheckReport,
    DetectorReport,
    Report,
    figures,
    guessed,
    rates_of,
    title,
)
from curation.training.history import History

_MOST_RANGES_WITH_NUMBERS = 16
_INCHES_A_LABEL = 0.16


def curves_png(history: History) -> bytes:
    epochs: Sequence[Mapping[str, Any]] = history["epochs"]
    titles = {"loss": "Training loss"} | {name: f"Validation {title(name)}" for name in CURVES}
    shown = [name for name in titles if name in epochs[0]]
    with figure(3.4 * len(shown), 2.8) as drawn:
        for axes, name in zip(drawn.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
            axes.plot(
                [entry["epoch"] for entry in epochs],
                [entry[name] for entry in epochs],
                ".-",
                color=BLUE,
            )
            axes.axvline(history["best_epoch"], color=ORANGE, linewidth=1, label="epoch kept")
            axes.set(title=titles[name], xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        drawn.axes[0].legend()
        return as_bytes(drawn, "png")


def evaluation_png(report: Report | DetectorReport) -> bytes:
    if "classes" in report:
        with figure(4.6, 4) as drawn:
            _precision(drawn.add_subplot(), report)
            return as_bytes(drawn, "png")
    found = figures(report)
    panels = {
        "age_mae": _error_per_age,
        "range_accuracy": _confusion,
        "gender_accuracy": _gender_by_group,
        MEAN_ACCURACY: _by_label,
    }
    shown = [draw for name, draw in panels.items() if name in found]
    height = max(_INCHES_A_LABEL * sum(name.endswith(BALANCED) for name in found), 4)
    with figure(4.6 * max(len(shown), 1), height) as drawn:
        for number, draw in enumerate(shown, 1):
            draw(drawn.add_subplot(1, len(shown), number), report)
        return as_bytes(drawn, "png")


def age_check_png(check: AgeCheckReport) -> bytes:
    """Each rate with its interval, against the threshold."""
    legal_age = check["legal_age"]
    youngest, oldest = check["oldest_minors"]
    lines = {
        "oldest_minors_passed": (f"Aged {youngest} to {oldest} who pass", ORANGE),
        "minors_passed": (f"Under {legal_age} who pass", INK),
        "adults_challenged": ("Adults who are challenged", BLUE),
    }
    thresholds = [point["threshold"] for point in check["curve"]]
    with figure(6.4, 4) as drawn:
        axes = drawn.add_subplot()
        for name, (label, colour) in lines.items():
            rows = rates_of(check)[name]["of"]
            if not rows:
                continue
            rates = [point[name] for point in check["curve"]]
            lows, highs = np.array([rate["ci95"] for rate in rates]).T
            shares = [rate["share"] for rate in rates]
            axes.plot(thresholds, shares, color=colour, label=f"{label} (of {rows:,})")
            axes.fill_between(thresholds, lows, highs, color=colour, alpha=0.15, linewidth=0)
        axes.axvline(check["threshold"], color=GREY, linewidth=1, label="The threshold scored")
        axes.set(title=f"Age check for {legal_age}, with 95% intervals", ylim=(0, None))
        axes.set_xlabel("Threshold: the estimated age from which someone passes")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        drawn.legend(loc="outside lower center", ncols=2)
        return as_bytes(drawn, "png")


def _error_per_age(axes: Axes, report: Report) -> None:
    per_age = report["per_age"]
    mae = figures(report)["age_mae"]
    colours = [BLUE if entry["samples"] >= 5 else GREY for entry in per_age.values()]
    axes.bar(
        list(map(int, per_age)), [entry["mae"] or 0 for entry in per_age.values()], 1, color=colours
    )
    axes.axhline(mae.value, color=ORANGE, linewidth=1.2)
    overall = f"{mae.value:.2f} over {mae.rows:,} samples"
    axes.set(title=f"MAE per age ({overall})", ylabel="Years")
    axes.set_xlabel("Age (grey: fewer than 5 samples)")


def _confusion(axes: Axes, report: Report) -> None:
    counts = np.array(report["confusion"])
    labels = report["ranges"]
    accuracy = figures(report)["range_accuracy"]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(labels) <= _MOST_RANGES_WITH_NUMBERS:
        for row, column in np.argwhere(shares >= 0.005):
            share = shares[row, column]
            colour = "white" if share > 0.5 else INK
            axes.text(column, row, f"{share * 100:.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    right = f"{accuracy.value:.1%} of {accuracy.rows:,} right"
    axes.set(title=f"Age ranges, % of row ({right})", xlabel="Estimated", ylabel="Labelled")
    axes.grid(False)


def _gender_by_group(axes: Axes, report: Report) -> None:
    name = "gender_accuracy"
    parts = [("all", report), *report["by_gender"].items()]
    if len(report["by_source"]) > 1:
        parts += report["by_source"].items()
    found = [(group, figures(part).get(name)) for group, part in parts]
    shares = {f"{group}\n{each.rows:,}": each.value for group, each in found if each}
    bars = axes.bar(list(shares), list(shares.values()), 0.6, color=BLUE)
    axes.bar_label(bars, fmt="{:.1%}")
    heading = title(name).capitalize()
    guess = guessed(report, name)
    if guess is not None:
        axes.axhline(guess, color=ORANGE, linewidth=1.2)
        heading += " (line: a constant guess)"
    axes.set(title=heading, ylim=(0, 1.05))


def _by_label(axes: Axes, report: Report) -> None:
    found = figures(report)
    names = [name for name in found if name.endswith(BALANCED)]
    for place, name in enumerate(names):
        axes.plot(found[name].ci95 or [], [place, place], color=BLUE, linewidth=1)
        axes.plot(found[name].value, place, "o", color=BLUE, markersize=4)
        axes.plot(guessed(report, name) or np.nan, place, "|", color=ORANGE, markersize=9)
    axes.set_yticks(range(len(names)), [name.removesuffix(BALANCED) for name in names])
    axes.set(title=f"Balanced accuracy (mean {found[MEAN_ACCURACY].value:.1%})", xlim=(0, 1.02))
    axes.set(xlabel="With 95% intervals; orange: a constant guess", ylim=(len(names), -1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _precision(axes: Axes, report: DetectorReport) -> None:
    for (name, scores), colour in zip(report["classes"].items(), (BLUE, ORANGE), strict=True):
        curve = scores["precision_at_recall"]
        if curve:
            axes.plot(
                np.linspace(0, 1, len(curve)),
                curve,
                color=colour,
                label=f"{name}: AP50 {scores['ap50']:.2f}",
            )
    axes.set(title="Precision at IoU 0.5", xlabel="Recall", ylim=(0, 1.05))
    axes.legend()
