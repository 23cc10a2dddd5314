"""Training a run anew beside its model, which stays until the new one is finished."""

import logging
import shutil
from contextlib import suppress
from dataclasses import replace

from curation.core.formats import runs
from curation.core.outputs import RECEIPT
from curation.training.run import Run

log = logging.getLogger(__name__)


def where_to_train(run: Run, restart: bool) -> tuple[Run, bool]:
    """The run, in the folder that it is to be trained in, and whether to discard what is there."""
    beside = replace(run, folder=run.folder.with_name(f".{run.folder.name}.restart"))
    is_begun = _is_begun(beside)
    has_model = any((run.folder / name).is_file() for name in runs.MODELS)
    if not is_begun and not (restart and has_model):
        return run, restart
    runs.run_outputs(run.folder).claim(runs.RUN_FILES)
    log.info("The model in %s stays until the new one is finished", run.folder)
    return beside, not is_begun


def take_over(finished: Run, run: Run) -> None:
    """Replace the run's files with those that were trained beside it, all at once."""
    outputs = runs.run_outputs(run.folder)
    outputs.claim(runs.RUN_FILES)  # training may have taken hours
    of_other_commands = set(outputs.ours()) - set(runs.run_files(run.folder))
    with outputs.replacing_all() as staging:
        for name in runs.run_files(finished.folder):
            shutil.copyfile(finished.folder / name, staging / name)
        for name in of_other_commands:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(run.folder / name, staging / name)
    runs.run_outputs(finished.folder).remove()
    with suppress(OSError):  # someone has put a file there
        (finished.folder / RECEIPT).unlink()
        finished.folder.rmdir()


def _is_begun(run: Run) -> bool:
    """Whether its folder holds this very run, far enough to go on with."""
    present = set(runs.run_files(run.folder))
    if runs.SETTINGS not in present or not present & {runs.CHECKPOINT, runs.HISTORY}:
        return False
    return not Run.open(run.folder).differences(run)
