"""Plots of a run: its curves, and where its estimates go wrong."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from curation.report.figures import BLUE, GREY, INK, ORANGE, as_bytes, figure

_MOST_RANGES_WITH_NUMBERS = 16
_CURVES = {
    "loss": "Training loss",
    "age_mae": "Validation MAE (years)",
    "gender_accuracy": "Validation gender accuracy",
    "ap50": "Validation AP at IoU 0.5",
}


def curves_png(history: dict[str, Any]) -> bytes:
    epochs = history["epochs"]
    shown = [name for name in _CURVES if name in epochs[0]]
    with figure(3.4 * len(shown), 2.8) as drawn:
        for axes, name in zip(drawn.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
            axes.plot(
                [entry["epoch"] for entry in epochs],
                [entry[name] for entry in epochs],
                ".-",
                color=BLUE,
            )
            axes.axvline(history["best_epoch"], color=ORANGE, linewidth=1, label="epoch kept")
            axes.set(title=_CURVES[name], xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        drawn.axes[0].legend()
        return as_bytes(drawn, "png")


def evaluation_png(metrics: dict[str, Any]) -> bytes:
    panels = {
        "per_age": _error_per_age,
        "range_accuracy": _confusion,
        "gender_accuracy": _gender,
        "classes": _precision,
    }
    shown = [draw for key, draw in panels.items() if metrics.get(key) not in (None, {})]
    with figure(4.6 * max(len(shown), 1), 4) as drawn:
        for number, draw in enumerate(shown, 1):
            draw(drawn.add_subplot(1, len(shown), number), metrics)
        return as_bytes(drawn, "png")


def age_check_png(check: dict[str, Any]) -> bytes:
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
            if not check[name]["of"]:
                continue
            rates = [point[name] for point in check["curve"]]
            lows, highs = np.array([rate["ci95"] for rate in rates]).T
            shares = [rate["share"] for rate in rates]
            axes.plot(thresholds, shares, color=colour, label=f"{label} (of {check[name]['of']:,})")
            axes.fill_between(thresholds, lows, highs, color=colour, alpha=0.15, linewidth=0)
        axes.axvline(check["threshold"], color=GREY, linewidth=1, label="The threshold scored")
        axes.set(title=f"Age check for {legal_age}, with 95% intervals", ylim=(0, None))
        axes.set_xlabel("Threshold: the estimated age from which someone passes")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        drawn.legend(loc="outside lower center", ncols=2)
        return as_bytes(drawn, "png")


def _error_per_age(axes: Axes, metrics: dict[str, Any]) -> None:
    per_age = metrics["per_age"]
    colours = [BLUE if entry["samples"] >= 5 else GREY for entry in per_age.values()]
    axes.bar(
        list(map(int, per_age)), [entry["mae"] for entry in per_age.values()], 1, color=colours
    )
    axes.axhline(metrics["age_mae"], color=ORANGE, linewidth=1.2)
    overall = f"{metrics['age_mae']:.2f} over {metrics['scored']['age_mae']:,} samples"
    axes.set(title=f"MAE per age ({overall})", ylabel="Years")
    axes.set_xlabel("Age (grey: fewer than 5 samples)")


def _confusion(axes: Axes, metrics: dict[str, Any]) -> None:
    counts = np.array(metrics["confusion"])
    labels = metrics["ranges"]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(labels) <= _MOST_RANGES_WITH_NUMBERS:
        for row, column in np.argwhere(shares >= 0.005):
            share = shares[row, column]
            colour = "white" if share > 0.5 else INK
            axes.text(column, row, f"{share * 100:.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    right = f"{metrics['range_accuracy']:.1%} of {metrics['scored']['range_accuracy']:,} right"
    axes.set(title=f"Age ranges, % of row ({right})", xlabel="Estimated", ylabel="Labelled")
    axes.grid(False)


def _gender(axes: Axes, metrics: dict[str, Any]) -> None:
    parts = [("all", metrics), *metrics["by_gender"].items()]
    if len(metrics["by_source"]) > 1:
        parts += metrics["by_source"].items()
    accuracies = {
        f"{name}\n{part['scored']['gender_accuracy']:,}": part["gender_accuracy"]
        for name, part in parts
        if part["gender_accuracy"] is not None
    }
    bars = axes.bar(list(accuracies), list(accuracies.values()), 0.6, color=BLUE)
    axes.bar_label(bars, fmt="{:.1%}")
    guess = metrics["constant_guess"]["gender_accuracy"]
    title = "Gender accuracy"
    if guess is not None:
        axes.axhline(guess, color=ORANGE, linewidth=1.2)
        title += " (line: a constant guess)"
    axes.set(title=title, ylim=(0, 1.05))


def _precision(axes: Axes, metrics: dict[str, Any]) -> None:
    for (name, scores), colour in zip(metrics["classes"].items(), (BLUE, ORANGE), strict=True):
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
