"""Plots of a run: its curves, and where its estimates go wrong."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from curation.report.figures import BLUE, GREY, INK, ORANGE, figure, save

_CURVES = {
    "loss": "Training loss",
    "age_mae": "Validation MAE (years)",
    "gender_accuracy": "Validation gender accuracy",
    "ap50": "Validation AP at IoU 0.5",
}


def save_curves(history: dict[str, Any], path: Path) -> None:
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
        save(drawn, path)


def save_evaluation(metrics: dict[str, Any], path: Path) -> None:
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
        save(drawn, path)


def _error_per_age(axes: Axes, metrics: dict[str, Any]) -> None:
    per_age = metrics["per_age"]
    colours = [BLUE if entry["samples"] >= 5 else GREY for entry in per_age.values()]
    axes.bar(
        list(map(int, per_age)), [entry["mae"] for entry in per_age.values()], 1, color=colours
    )
    axes.axhline(metrics["age_mae"], color=ORANGE, linewidth=1.2)
    axes.set(title=f"MAE per age (overall {metrics['age_mae']:.2f})", ylabel="Years")
    axes.set_xlabel("Age (grey: fewer than 5 samples)")


def _confusion(axes: Axes, metrics: dict[str, Any]) -> None:
    counts, labels = np.array(metrics["confusion"]), metrics["ranges"]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(shares >= 0.005) if len(labels) <= 16 else ():
        share = shares[row, column]
        axes.text(
            column,
            row,
            f"{share * 100:.0f}",
            ha="center",
            va="center",
            color="white" if share > 0.5 else INK,
        )
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(
        title=f"Age ranges, % of row ({metrics['range_accuracy']:.1%} right)",
        xlabel="Estimated",
        ylabel="Labelled",
    )
    axes.grid(False)


def _gender(axes: Axes, metrics: dict[str, Any]) -> None:
    parts = {
        "all": metrics,
        **metrics["by_gender"],
        **(metrics["by_source"] if len(metrics["by_source"]) > 1 else {}),
    }
    scored = {
        name: part["gender_accuracy"]
        for name, part in parts.items()
        if part["gender_accuracy"] is not None
    }
    axes.bar_label(axes.bar(list(scored), list(scored.values()), 0.6, color=BLUE), fmt="{:.1%}")
    if (guess := metrics["constant_guess"]["gender_accuracy"]) is not None:
        axes.axhline(guess, color=ORANGE, linewidth=1.2)
    axes.set(title="Gender accuracy (line: a constant guess)", ylim=(0, 1.05))


def _precision(axes: Axes, metrics: dict[str, Any]) -> None:
    for (name, scores), colour in zip(metrics["classes"].items(), (BLUE, ORANGE), strict=True):
        if curve := scores["precision_at_recall"]:
            axes.plot(
                np.linspace(0, 1, len(curve)),
                curve,
                color=colour,
                label=f"{name}: AP50 {scores['ap50']:.2f}",
            )
    axes.set(title="Precision at IoU 0.5", xlabel="Recall", ylim=(0, 1.05))
    axes.legend()
