"""Scores as text."""

from typing import Any

from curation.cli.command import table

_SCORES = {
    "age_mae": ("age MAE", "{:.2f}"),
    "age_mae_mean_over_ranges": ("mean over ranges", "{:.2f}"),
    "age_years_outside_band": ("years outside a band", "{:.2f}"),
    "range_accuracy": ("range accuracy", "{:.1%}"),
    "range_one_off_accuracy": ("within one range", "{:.1%}"),
    "decade_accuracy": ("decade accuracy", "{:.1%}"),
    "gender_accuracy": ("gender accuracy", "{:.1%}"),
    "gender_balanced_accuracy": ("balanced", "{:.1%}"),
}


def headline(metrics: dict[str, Any]) -> str:
    """What was scored, and the scores over all of it."""
    title = f"{metrics['samples']:,} {metrics['split']} samples"
    left_out = metrics["left_out_as_trained_on"]
    if left_out:
        title += f", after leaving out {left_out:,} that the run was trained on"
    if "classes" in metrics:
        return f"{title}\n{_detector_scores(metrics)}"
    return f"{title}\n{_age_and_gender_scores(metrics)}"


def _detector_scores(metrics: dict[str, Any]) -> str:
    rows = [
        [name, metrics["scored"][name], f"{scores['ap']:.3f}", f"{scores['ap50']:.3f}"]
        for name, scores in metrics["classes"].items()
        if scores["ap"] is not None
    ]
    return table(["", "scored", "AP", "AP50"], rows)


def _age_and_gender_scores(metrics: dict[str, Any]) -> str:
    scored = metrics["scored"]
    rows = []
    for key, (label, form) in _SCORES.items():
        if metrics[key] is None:
            continue
        interval = " to ".join(map(form.format, metrics.get(f"{key}_ci95") or ()))
        guess = metrics["constant_guess"][key]
        guessed = "" if guess is None else form.format(guess)
        rows.append([label, scored[key], form.format(metrics[key]), interval, guessed])
    text = table(["", "scored", "model", "95% interval", "constant guess"], rows)
    in_no_range = scored["age_mae"] + scored["age_years_outside_band"] - scored["range_accuracy"]
    if in_no_range:
        text += (
            f"\nRange accuracy leaves out {in_no_range:,} samples whose age or band lies in no "
            "single range. Other --ranges may cover them."
        )
    return text
