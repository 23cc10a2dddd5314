"""The files of a run's folder: their names, which are curate's, and their checksums."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from curation.core.errors import DamagedError
from curation.core.files import file_sha256
from curation.core.formats.checksums import checked_json_text, read_checked_json, seal, seal_holds
from curation.core.formats.migrations import runs as migrations
from curation.core.formats.versions import Format
from curation.core.outputs import OutputFolder

RUN_FORMAT = Format(migrations.RUN_MIGRATIONS)

SETTINGS = "run.json"
SAMPLES = "samples.parquet"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"
MODEL = "model.onnx"
MODELS = (WEIGHTS, MODEL)
HISTORY = "history.json"  # written last, so it marks a finished run
CURVES = "curves.png"
METRICS = "metrics.json"
PLOT = "evaluation.png"
CARD = "model-card.md"
RUN_FILES = (HISTORY, CHECKPOINT, WEIGHTS, MODEL, CARD, CURVES, METRICS, PLOT, SAMPLES, SETTINGS)
PREDICTIONS = "predictions.parquet"
WORST_ERRORS = "worst-errors.png"  # the only file of a run that shows people
AGE_CHECK_PLOT = "age-check.png"
EVALUATION_FILES = (WORST_ERRORS, AGE_CHECK_PLOT, PREDICTIONS, METRICS, PLOT)
EVALUATIONS = "evaluations"

_ADVICE = "Copy it again, or delete it and train the run again with --restart."


def run_outputs(folder: Path) -> OutputFolder:
    """A run's folder, to write to.

    A run that was copied without its hidden files has no receipt. There, `run.json` vouches for
    the files that a run has.
    """
    outputs = OutputFolder(folder)
    proven = [CHECKPOINT] if outputs.lists(CHECKPOINT) else []  # a changed one is only damaged
    if not outputs.is_ours(SETTINGS) and "shards_digest" in _json_or_nothing(folder / SETTINGS):
        unlisted = [name for name in run_files(folder) if not outputs.lists(name)]
        proven += [name for name in unlisted if _is_of_its_kind(folder / name)]
    return OutputFolder(folder, proven)


def run_files(folder: Path) -> list[str]:
    """The files here that have the name of one of a run's, in the order in which to delete them."""
    evaluations = [found for name in EVALUATION_FILES for found in evaluation_files(folder, name)]
    others = [name for name in RUN_FILES if name not in EVALUATION_FILES]
    return [*evaluations, *(name for name in others if (folder / name).is_file())]


def evaluation_files(folder: Path, name: str) -> list[str]:
    """The file of this name in each of a run's evaluations that has one."""
    paths = [folder / name, *sorted(folder.glob(f"{EVALUATIONS}/*/{name}"))]
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def write_record(folder: Path, name: str, content: Mapping[str, Any]) -> None:
    """Write one of a run's JSON files."""
    text = checked_json_text(RUN_FORMAT.stamp(content))
    with run_outputs(folder).file(name) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def read_record(path: Path) -> dict[str, Any]:
    """Read one of a run's JSON files."""
    return as_current(read_checked_json(path, _ADVICE), path)


def as_current(header: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The content or the header of one of a run's files, in the current format."""
    try:
        return RUN_FORMAT.migrate(migrations.with_version(header), path)
    except (KeyError, TypeError) as error:
        raise damaged(path, repr(error)) from error


@contextmanager
def sealed_file(path: Path) -> Iterator[Path]:
    """Yield a path to write one of a run's binary files to, with a blank seal in it."""
    with run_outputs(path.parent).file(path.name) as partial:
        yield partial
        seal(partial)


def verify(path: Path) -> None:
    """Refuse one of a run's binary files if it is missing, or not as it was written."""
    if not path.is_file():
        raise DamagedError(
            f"{path} is missing. Copy it again, or train the run again with --restart."
        )
    holds = seal_holds(path)
    if holds is None:
        holds = migrations.has_no_seals(_json_or_nothing(path.with_name(SETTINGS)))
    if not holds:
        raise damaged(path, "its checksum fails")


def damaged(path: Path, cause: object) -> DamagedError:
    return DamagedError(f"{path} is damaged ({cause}). {_ADVICE}")


def _is_of_its_kind(path: Path) -> bool:
    """False for a plot, a card, a model or scores that someone else has made or changed."""
    if path.name in MODELS:
        return _is_as_trained(path)
    if path.suffix == ".png":
        with path.open("rb") as file:
            return b"Matplotlib" in file.read(256)
    if path.name == PREDICTIONS:
        return seal_holds(path) is not None
    if path.name == CARD:
        return bool(seal_holds(path))
    if path.name == METRICS:
        try:
            return "shards_digest" in read_checked_json(path, _ADVICE)
        except DamagedError:
            return False
    return True


def _is_as_trained(model: Path) -> bool:
    """Its own checksum cannot tell, since a user who changes a model renews that."""
    history = model.with_name(HISTORY)
    digests = _json_or_nothing(history).get("sha256")
    if digests:
        return bool(file_sha256(model) == digests[model.name])
    if seal_holds(model) is False:
        return False
    return not history.is_file() or migrations.is_untouched(model, history)


def _json_or_nothing(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        content = json.loads(path.read_bytes())
        if isinstance(content, dict):
            return content
    return {}
