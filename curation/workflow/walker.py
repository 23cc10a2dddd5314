"""Walking the table of stages: which outputs of a dataset are stale, and remaking them."""

import logging
from dataclasses import dataclass, field
from typing import Any

from curation.core.errors import DamagedError, UsageError
from curation.core.formats.schema import KINDS, Kind
from curation.core.remembered import say_kept
from curation.core.settings import Settings
from curation.workflow.stage import CannotRunError, Stage, Task
from curation.workflow.stages import STAGES
from curation.workflow.store import OLDER_VERSION, Manifest
from curation.workflow.workspace import Workspace

log = logging.getLogger(__name__)

Reasons = dict[str, str | None]
"""Why each task ran or would run, by its label; None for one that is up to date."""


@dataclass
class Walker:
    """The tasks that lead to one dataset, in the order of the table."""

    space: Workspace
    kind: Kind
    dataset: str
    """A balanced manifest's name, or the kind for the pool itself."""
    chosen: dict[str, Settings] = field(default_factory=dict)
    """The settings that the command gave, by the label of their task."""

    @classmethod
    def of(cls, space: Workspace, name: str) -> "Walker":
        """The walker of a pool, or of a balanced manifest that exists."""
        for kind in KINDS:
            if name == kind:
                return cls(space, kind, name)
        kind = space.manifest(name).record.kind
        space.require_sources(kind)
        return cls(space, kind, name)

    @property
    def manifest(self) -> Manifest:
        return self.space.manifest(self.dataset)

    @property
    def last_stage(self) -> str:
        """The stage that makes the dataset's manifest."""
        return "split" if self.dataset == self.kind else "balance"

    def task(self, stage_name: str, source: str = "") -> Task[Any]:
        stage = stage_named(stage_name)
        names = {"source": source, "kind": self.kind, "dataset": self.dataset}
        return Task(stage, names[stage.per], self)

    def tasks_of(self, stage_name: str) -> list[Task[Any]]:
        """A task for each source, or one task, or none if the stage does not apply."""
        stage = stage_named(stage_name)
        if not stage.applies(self):
            return []
        if stage.per != "source":
            return [self.task(stage_name)]
        chosen = [label.partition(" ")[2] for label in self.chosen if " " in label]
        names = dict.fromkeys([*chosen, *self.space.sources(self.kind, but=chosen)])
        return [self.task(stage_name, name) for name in names]

    def tasks(self, goal: str | None = None) -> list[Task[Any]]:
        """The tasks of the stage `goal` and of all that it needs; by default those of a build."""
        needed = {goal} if goal else {stage.name for stage in STAGES if not stage.on_request}
        for stage in reversed(STAGES):
            if stage.name in needed and stage.applies(self):
                needed.update(stage.inputs)
        names = [stage.name for stage in STAGES if stage.name in needed]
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

    def history(self, before: str | None = None) -> dict[str, Any]:
        """The settings that each output was made with, as the lock, card and report show them.

        It ends before the stage `before`. A stage adds entries of its own under `history` in its
        record's notes.
        """
        history: dict[str, Any] = {}
        for stage in STAGES:
            if stage.name == before:
                break
            if stage.on_request:
                continue
            for task in sorted(self.tasks_of(stage.name), key=lambda task: task.name):
                if task.output.exists():
                    record = task.output.record
                    history[task.label] = record.settings
                    history |= record.notes.get("history", {})
        return history


def stage_named(name: str) -> Stage[Any]:
    return next(stage for stage in STAGES if stage.name == name)


def current(space: Workspace, name: str) -> Manifest:
    """A pool or a balanced manifest, brought up to date with each stage's last settings."""
    walker = Walker.of(space, name)
    if _is_kept_without_its_downloads(walker):
        log.warning("%s is as an older curate made it, since its downloads are gone", name)
    else:
        walker.update(walker.last_stage)
    return walker.manifest


def _is_kept_without_its_downloads(walker: Walker) -> bool:
    if all(root.exists() for root in walker.space.roots(walker.kind).values()):
        return False
    return walker.manifest.exists() and OLDER_VERSION in walker.plan(walker.last_stage).values()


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
