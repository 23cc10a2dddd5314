"""The command `validate`."""

from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.summaries import Validation


def validate(name: str | None = None, *, workspace: Where = None) -> Validation:
    """Check a manifest, and write `reports/NAME/validation.json`.

    A check that fails is in the result. It raises nothing.
    """
    with exclusive(workspace) as space:
        validation: Validation = walker_of(space, space.resolve(name)).run("validate")
    return validation
