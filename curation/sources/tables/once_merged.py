"""Noticing a column of subjects that was merged cells, which a CSV file keeps only the tops of."""

from dataclasses import dataclass, field

from curation.sources.tables.text import Row

_FEWEST_GAPS = 3  # fewer show no pattern


@dataclass
class SubjectCells:
    """The cells of a table's column for the subject, in their order."""

    names: set[str] = field(default_factory=set)
    is_ruled_out: bool = False
    gaps: list[Row] = field(default_factory=list)
    """The rows with an empty cell right below a name."""
    last: str | None = None

    def add(self, row: Row, column: str) -> None:
        cell = row[column]
        starts_empty = self.last is None and not cell
        self.is_ruled_out |= cell in self.names or starts_empty
        if cell:
            self.names.add(cell)
        elif self.last and not self.is_ruled_out:
            self.gaps.append(row)
        self.last = cell

    def refuse_if_once_merged(self) -> None:
        """Stop if no name is on two rows, and most have an empty cell below them."""
        if not self.is_ruled_out and len(self.gaps) >= max(_FEWEST_GAPS, len(self.names) / 2):
            raise self.gaps[0].error(
                "it has no subject, and each subject is named only once, as if above merged cells. "
                'Name the subject on every row, or write "unknown" where there is none.'
            )
