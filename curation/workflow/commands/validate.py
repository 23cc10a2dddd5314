"""`validate`, and knowing when an earlier validation still holds."""

import json
from dataclasses import asdict
from pathlib import Path

from curation.core.files import json_sha256, write_json
from curation.steps import validate as step
from curation.steps.balance import BalanceSettings
from curation.workflow import chain
from curation.workflow.store import Manifest
from curation.workflow.summaries import Validation
from curation.workflow.workspace import Where, Workspace, locked


def validate(name: str | None = None, *, workspace: Where = None) -> Validation:
    """Check a manifest and write `reports/NAME/validation.json`. A failure is in the result, not raised."""
    with locked(workspace) as space:
        return run(space, chain.current(space, space.resolve(name)))


def run(space: Workspace, manifest: Manifest) -> Validation:
    rows, record = manifest.read().drop("descriptor", "attributes"), manifest.record
    checks = [
        *step.column_checks(rows, record.kind),
        step.label_check(rows),
        step.accounting_check(rows, chain.ingested_samples(space, record.kind)),
        *step.leak_checks(rows, space.duplicates(record.kind).read()),
    ]
    if record.step == "balance":
        pool = space.manifest(record.kind).read(*step.HELD_OUT_COLUMNS)
        checks += step.balance_checks(rows, pool, BalanceSettings(**record.settings))
    checks.append(step.file_check(rows, space.roots(record.kind), space.engine))
    validation = Validation.of(manifest.name, checks, _path(space, manifest))
    about = {
        "of": _subject(manifest),
        "passed": validation.passed,
        "checks": [asdict(check) for check in checks],
    }
    write_json(validation.report, about)
    return validation


def still_holding(space: Workspace, manifest: Manifest) -> Validation | None:
    """The last validation, if it passed and was of this very manifest."""
    try:
        saved = json.loads(_path(space, manifest).read_bytes())
        if saved["passed"] and saved["of"] == _subject(manifest):
            return Validation.of(
                manifest.name,
                [step.Check(**check) for check in saved["checks"]],
                _path(space, manifest),
            )
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _path(space: Workspace, manifest: Manifest) -> Path:
    return space.reports(manifest.name) / "validation.json"


def _subject(manifest: Manifest) -> dict[str, object]:
    return {
        "version": step.VERSION,
        "manifest": manifest.digest(),
        "inputs": json_sha256(manifest.record.inputs),
    }
