"""The command `train`."""

import ctypes
import platform
from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, quoted
from curation.cli.scores import headline

_M_TRIM_THRESHOLD = -1  # as in glibc's malloc.h
_M_MMAP_THRESHOLD = -3


@command("train")
@click.argument("shards")
@click.option(
    "--from", "from_run", metavar="RUN", help="Fine-tune this run, instead of starting afresh."
)
@click.option(
    "--model",
    help="mobilefacenet, any timm backbone, mobilenetv2, compact, body-cnn, yolox-face-gender, "
    "yolox-face-age or yolox-body-gender. "
    "[default: mobilefacenet for faces, convnext_atto for bodies]",
)
@click.option("--task", type=click.Choice(["age", "gender", "age-gender", "detect"]))
@click.option("--labels", metavar="A,B", help="What to learn, as age,gender,backpack.")
@click.option("--epochs", type=int, help="[default: by the number of train rows]")
@click.option("--steps", type=int, help="Train for this many steps, instead of --epochs.")
@click.option("--name", help="[default: made from the shards' name and the options]")
@click.option(
    "--restart",
    is_flag=True,
    help="Train the run of this name anew. Its model stays until the new one is finished.",
)
@click.option("--batch-size", type=int)
@click.option("--optimizer", type=click.Choice(["adamw", "sgd"]))
@click.option("--learning-rate", "--lr", type=float)
@click.option("--schedule", type=click.Choice(["cosine", "constant"]))
@click.option("--weight-decay", type=float)
@click.option(
    "--patience", type=int, help="Stop after this many epochs without a better validation score."
)
@click.option("--augment", type=click.Choice(["camera", "mild", "surveillance", "none"]))
@click.option(
    "--age-loss",
    type=click.Choice(["soft", "cross-entropy", "index", "l1", "mse", "range", "decade"]),
    help="A class per year (the first three), regression, or a class per range or decade.",
)
@options.run_ranges
@click.option("--head", metavar="WIDTHS", help="The dense layers, as 512,512,512, or none.")
@click.option("--dropout", type=float)
@click.option(
    "--pretrained/--no-pretrained",
    default=True,
    help="Start from the weights of the face embedder, ImageNet or COCO.",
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
@click.option(
    "--precision",
    type=click.Choice(["mixed", "float32"]),
    help="Mixed uses 16-bit numbers where the device has them. [default: mixed]",
)
@options.seed
@options.device
@click.option(
    "--workers", type=click.IntRange(0), help="Reader processes. [default: none on a CPU]"
)
def train(folder: Path, **given: Any) -> Summary:
    """Train an age, gender or detection model on shards.

    SHARDS is a name, a folder or a URL. What is left out comes from a recipe chosen for a CPU.
    Repeat the command to resume it.
    """
    from curation import workflow

    _keep_freed_memory()
    done = workflow.train(workspace=folder, **given)
    if done is None:  # one of torchrun's other ranks
        raise click.exceptions.Exit
    lines = [
        f"{done.model}, {done.parameters / 1e6:.2f}M parameters: "
        f"kept epoch {done.best_epoch} of {done.epochs}",
        headline(done.validation),
        f"Wrote {done.run}",
    ]
    next_command = f"curate evaluate {quoted(done.run)}"
    if not done.test_rows:
        next_command += " --split val"
    return Summary(done, "\n".join(lines), next_command)


def _keep_freed_memory() -> None:
    """By default glibc gives each large tensor back, and every step faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for threshold in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(threshold, 2**30)
