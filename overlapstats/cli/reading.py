"""From the command line's files to the library's arguments."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from overlapstats.labels import Labels
    from overlapstats.tables.delimited import Dialect


def read_calendar(path: str | None, dialect: "Dialect") -> Any:
    if path is None:
        return None
    from overlapstats.tables.delimited import Dialect
    from overlapstats.tables.files import read_table
    from overlapstats.tables.times import read_dates

    table = read_table(path, Dialect(encoding=dialect.encoding))
    return table.index if table.index.dtype.kind == "M" else read_dates(table.iloc[:, 0], dialect.date_format)


def in_memory(table: Any) -> Any:
    return table.compute() if hasattr(type(table), "to_delayed") else table


def labels_of(table: Any, time: str | None, entity: list[str] | None, calendar: Any, **roles: Any) -> "Labels":
    from overlapstats.evaluation.api import TIME
    from overlapstats.support.frames import Frame
    from overlapstats.tables.layout import Layout
    from overlapstats.tables.tasks import find_roles, recognise

    frame = Frame(table)
    stated = Layout(frame.find("y"), time or TIME, entity=tuple(entity or ()), **roles)
    frame, layout = find_roles(*recognise(frame, stated)[0][:2])
    return layout.labels(frame, calendar, omit=True)


def read_labels(
    path: str,
    dialect: "Dialect",
    time: str | None,
    horizon: int | None,
    end: str | None,
    entity: list[str] | None,
    calendar: str | None,
    closed: str | None,
) -> "Labels":
    from overlapstats.tables.files import read_rows

    table = in_memory(read_rows(path, dialect, time, end, entity or ()))
    return labels_of(table, time, entity, read_calendar(calendar, dialect), horizon=horizon, end=end, closed=closed)
