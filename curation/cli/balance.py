"""The command `balance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command, table
from curation.cli.text import accounted, listed

if TYPE_CHECKING:
    from curation.workflow.summaries import Balanced, Bin

_SOURCES_SHOWN = 4  # as many as fit a terminal


@command("balance")
@options.engine
def balance(folder: Path, **given: Any) -> Summary:
    """Cap the crowded bins of train, and top up the short ones. Val and test stay as they are."""
    done = workflow.balance(workspace=options.workspace(folder, given), **given)
    return Summary(done, balanced_text(done), f"curate validate {done.name}")


def balanced_text(done: "Balanced") -> str:
    lines = [f"{done.name}: {accounted(done)}", _bin_table(done)]
    if len(_mixed(done.bins, "sources")) > _SOURCES_SHOWN:
        lines.append(f'These are the {_SOURCES_SHOWN} largest sources. "balance --json" has all.')
    if done.outside_the_caps:
        lines.append(f"Outside the caps, with no label to bin them by: {done.outside_the_caps:,}")
    if done.short:
        lines.append(f"Short of {done.cap:,}: {', '.join(done.short)}")
    if done.epoch:
        lines.append(f"An epoch draws {done.epoch:,} rows from {done.splits['train']:,}")
    lines.append(f"Wrote {done.manifest}: {listed(done.splits)}")
    return "\n".join(lines)


def _bin_table(done: "Balanced") -> str:
    """Each bin's size, and the shares of its sources and of women, before and after."""
    columns: dict[str, list[object]] = {
        "train": [each.name for each in done.bins],
        "before": [each.before for each in done.bins],
        "an epoch" if done.epoch else "after": [each.after for each in done.bins],
    }
    if any(each.copies for each in done.bins):
        columns["oversampled"] = [each.copies for each in done.bins]
    shares = [("sources", name) for name in _largest_sources(done.bins)]
    if _mixed(done.bins, "genders"):
        shares.append(("genders", "female"))
    header = [*columns, *(name for _, name in shares)]
    changes = ([_change(each, part, name) for each in done.bins] for part, name in shares)
    return table(header, zip(*columns.values(), *changes, strict=True))


def _largest_sources(bins: "list[Bin]") -> list[str]:
    def rows(name: str) -> float:
        return sum(each.before * each.mix_before.sources.get(name, 0) for each in bins)

    by_size = sorted(_mixed(bins, "sources"), key=rows, reverse=True)
    return sorted(by_size[:_SOURCES_SHOWN])


def _mixed(bins: "list[Bin]", part: str) -> list[str]:
    """The names of the sources or genders in the bins, unless they would tell nothing."""
    mixes = [getattr(each.mix_before, part) for each in bins]
    names = sorted({name for mix in mixes for name in mix})
    are_the_bins = names == [each.name for each in bins]
    return names if len(names) > 1 and not are_the_bins else []


def _change(summary: "Bin", part: str, name: str) -> str:
    def percentage(shares: dict[str, float]) -> str:
        return f"{shares.get(name, 0):.0%}" if shares else "-"

    before = percentage(getattr(summary.mix_before, part))
    after = percentage(getattr(summary.mix_after, part))
    return f"{before} -> {after:>4}"
