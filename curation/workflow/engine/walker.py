"""Walking the table of stages: which outputs of a dataset are stale, and remaking them."""

import logging
from typing import Any

from curation.core.errors import DamagedError, UsageError
from curation.core.remembered import say_kept
from curation.workflow.engine.stage import CannotRunError, Dataset, Task
from curation.workflow.engine.store import OLDER_VERSION

log = logging.getLogger(__name__)

Reasons = dict[str, str | None]
"""Why each task ran or would run, by its label; None for one that is up to date."""


class Walker(Dataset):
    """Runs the tasks that lead to a dataset, in the order of the table."""

    @property
    def last_stage(self) -> str:
        """The stage that makes the dataset's manifest."""
        return "split" if self.name == self.kind else "balance"

    def tasks(self, goal: str | None = None) -> list[Task[Any]]:
        """The tasks of the stage `goal` and of all that it needs; by default those of a build."""
        needed = {goal} if goal else {stage.name for stage in self.stages if not stage.on_request}
        for stage in reversed(self.stages):
            if stage.name in needed and stage.applies(self):
                needed.update(stage.inputs)
        names = [stage.name for stage in self.stages if stage.name in needed]
        return [task for name in names for task in self.tasks_of(name)]

    def plan(self, goal: str | None = None) -> Reasons:
        """What `update` would run, and why. It changes nothing."""
        reasons: Reasons = {}
        for task in self.tasks(goal):
            if any(reasons[earlier.label] for earlier in task.inputs()):
                reasons[task.label] = "an earlier step would run"
            else:
                reasons[task.label] = task.why_stale()
        return reasons

    def update(self, goal: str | None = None) -> Reasons:
        """Run what is stale."""
        tasks = self.tasks(goal)
        for task in tasks:
            try:
                task.output.claim()
            except UsageError:
                if self.plan(goal)[task.label]:  # else nothing of it would be replaced
                    raise
        return {task.label: _update(task) for task in tasks}

    def run(self, stage_name: str) -> Any:
        """Run a stage whether or not it is stale, after the stale ones that it needs."""
        task = self.task(stage_name)
        task.output.claim()
        for earlier in self.tasks(stage_name)[:-1]:
            _update(earlier)
        return task.run()

    def choose(self, task: Task[Any], options: dict[str, Any], defaults: bool = False) -> Any:
        """Give a task its settings, and return them.

        An option that is None keeps the value that it last had, unless `defaults` is set.
        """
        given = {key: value for key, value in options.items() if value is not None}
        remembered = _remembered(task, warn=not defaults)
        lasting = task.stage.settings.lasting(remembered, given)
        settings = task.stage.settings.merged(lasting if defaults else remembered, given)
        forgettable = settings.as_options(but=given | lasting)
        say_kept(forgettable)
        of_the_draw = [each for each in settings.as_options(but=given) if each not in forgettable]
        if of_the_draw:
            log.info("Kept from last time, until a new draw: %s.", " ".join(of_the_draw))
        self.chosen[task.label] = settings
        return settings


def _update(task: Task[Any]) -> str | None:
    reason = task.why_stale()
    if not reason:
        return None
    log.info("Running %s to make %s, because %s", task.label, task.output.path, reason)
    try:
        task.run()
    except CannotRunError as error:
        if task.is_chosen or reason != OLDER_VERSION:
            raise
        log.warning("%s stays as an older curate made it. %s", task.output.path, error)
        return None
    return reason


def _remembered(task: Task[Any], warn: bool) -> dict[str, Any]:
    try:
        return task.stage.remembered(task)
    except DamagedError:
        if warn:
            log.warning(
                "%s is damaged, and the options that it was made with are lost. "
                "Those that you leave out have their defaults.",
                task.output.path,
            )
        return {}
