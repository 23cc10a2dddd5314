"""The commands `train` and `evaluate`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, quoted, table

device = click.option("--device", help="cpu, cuda, cuda:1, ... [default: a GPU if there is one]")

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


@command("train")
@click.argument("shards")
@click.option(
    "--model",
    help="Any timm backbone, mobilenetv2, compact, body-cnn, yolox-face-gender, yolox-face-age or yolox-body-gender.",
)
@click.option("--task", type=click.Choice(["age", "gender", "age-gender", "detect"]))
@click.option("--epochs", type=int)
@click.option("--name", help="[default: made from the shards' name and the options]")
@click.option(
    "--restart", is_flag=True, help="Discard the run of this name, instead of resuming it."
)
@click.option("--batch-size", type=int)
@click.option("--optimizer", type=click.Choice(["adamw", "sgd"]))
@click.option("--learning-rate", "--lr", type=float)
@click.option("--schedule", type=click.Choice(["cosine", "constant"]))
@click.option("--weight-decay", type=float)
@click.option(
    "--patience", type=int, help="Stop after this many epochs without a better validation score."
)
@click.option("--augment", type=click.Choice(["mild", "surveillance", "none"]))
@click.option(
    "--age-loss",
    type=click.Choice(["soft", "cross-entropy", "index", "l1", "mse", "range", "decade"]),
    help="A class per year (the first three), regression, or a class per range or decade.",
)
@options.ranges
@click.option("--head", metavar="WIDTHS", help="The dense layers, as 512,512,512, or none.")
@click.option("--dropout", type=float)
@click.option(
    "--pretrained/--no-pretrained", default=True, help="Start from ImageNet or COCO weights."
)
@click.option(
    "--weights",
    type=click.Path(exists=True, dir_okay=False),
    help="The YOLOX ONNX file to start from.",
)
@click.option(
    "--freeze",
    type=int,
    metavar="STRIDE",
    help="Keep a backbone's stages up to this stride; 0 for none.",
)
@click.option("--width", type=float, help="MobileNetV2's alpha.")
@click.option("--kernels", metavar="A,B", help="The compact network's kernel sizes. [default: 5,5]")
@click.option("--paper", is_flag=True, help="The compact network, trained as its paper says.")
@click.option(
    "--input-size", metavar="HxW", help="The network resizes the shards' pictures to this."
)
@click.option(
    "--crops",
    type=click.Choice(["whole", "flip", "centre", "five"]),
    help="What is averaged at test time.",
)
@click.option("--limit", type=int, metavar="N", help="Train on no more than N rows.")
@options.seed
@device
@click.option(
    "--workers", type=click.IntRange(0), help="Reader processes. [default: none on a CPU]"
)
def train(folder: Path, **given: Any) -> Summary:
    """Train an age, gender or detection model on shards.

    What is left out comes from a recipe chosen for a CPU. Repeat the command to resume it.
    """
    from curation import workflow

    done = workflow.train(workspace=folder, **given)
    if done is None:  # one of torchrun's other ranks
        raise click.exceptions.Exit
    text = (
        f"{done.model}, {done.parameters / 1e6:.2f}M parameters: kept epoch {done.best_epoch} of {done.epochs}\n"
        f"{_scores(done.validation)}\nWrote {done.run}"
    )
    return Summary(
        done,
        text,
        f"curate evaluate {quoted(done.run)}" + ("" if done.test_rows else " --split val"),
    )


@command("evaluate")
@click.argument("run")
@click.argument("shards", required=False)
@click.option("--split", type=click.Choice(["test", "val"]), help="[default: test]")
@options.ranges
@click.option(
    "--downscale",
    type=click.IntRange(1),
    metavar="PIXELS",
    help="First shrink pictures to this height.",
)
@device
def evaluate(folder: Path, **given: Any) -> Summary:
    """Score a run on its shards' test split, or on other shards. What it was trained on is left out."""
    from curation import workflow

    metrics = workflow.evaluate(workspace=folder, **given)
    return Summary(
        metrics, f"{_scores(metrics)}\nWrote metrics.json and evaluation.png in {metrics['folder']}"
    )


def _scores(metrics: dict[str, Any]) -> str:
    title = f"{metrics['samples']:,} {metrics['split']} samples"
    if left_out := metrics["left_out_as_trained_on"]:
        title += f", after leaving out {left_out:,} that the run was trained on"
    if "classes" in metrics:
        scored = {name: each for name, each in metrics["classes"].items() if each["ap"] is not None}
        rows = [[name, f"{each['ap']:.3f}", f"{each['ap50']:.3f}"] for name, each in scored.items()]
        return f"{title}\n{table(['', 'AP', 'AP50'], rows)}"
    rows = []
    for key, (label, form) in _SCORES.items():
        if metrics[key] is not None:
            interval, guess = metrics.get(f"{key}_ci95") or (), metrics["constant_guess"][key]
            cells = form.format(metrics[key]), " to ".join(map(form.format, interval))
            rows.append([label, *cells, "" if guess is None else form.format(guess)])
    return f"{title}\n{table(['', 'model', '95% interval', 'constant guess'], rows)}"
