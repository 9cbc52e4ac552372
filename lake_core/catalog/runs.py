"""The catalog's rows for training runs, which follow their reports."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import orjson
import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.lookups import rows_with
from lake_core.catalog.tables import launches, models, runs, stretches, uses
from lake_format.run_report import RunReport

Row = dict[str, Any]
Status = Literal["started", "completed", "failed"]

# Each part of a run: its table, and the column that tells its rows apart.
_PARTS = {
    "launches": (launches, "id"),
    "uses": (uses, "version"),
    "stretches": (stretches, "id"),
    "models": (models, "id"),
}


@dataclass(frozen=True)
class RecordedRun:
    id: str
    name: str
    started: str
    launched: str = ""
    completed: str = ""
    failed: str = ""
    attempt: int = 0
    launches: Mapping[str, Row] = field(default_factory=dict)
    uses: Mapping[str, Row] = field(default_factory=dict)
    stretches: Mapping[str, Row] = field(default_factory=dict)
    models: Mapping[str, Row] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        """Since the last launch. One rank's failure fails the run; a job that was killed stays `started`."""
        return "failed" if self.failed > self.launched else "completed" if self.completed > self.launched else "started"


def load_runs(connection: sa.Connection, ids: Sequence[str]) -> dict[str, RecordedRun]:
    parts: dict[str, dict[str, Any]] = {id: {name: {} for name in _PARTS} for id in ids}
    for name, (table, key) in _PARTS.items():
        for row in rows_with(connection, sa.select(table), table.c.run, ids):
            parts[row.run][name][getattr(row, key)] = row._asdict()
    return {
        row.id: RecordedRun(**row._asdict(), **parts[row.id])
        for row in rows_with(connection, sa.select(runs), runs.c.id, ids)
    }


def newest_models(catalog: Catalog, name: str, most: int) -> list[Row]:
    query = sa.select(models).where(models.c.name == name).order_by(models.c.logged.desc()).limit(most)
    with catalog.read() as connection:
        return [row._asdict() for row in connection.execute(query)]


def record_reports(
    connection: sa.Connection, reports: Sequence[RunReport]
) -> list[tuple[RecordedRun | None, RecordedRun]]:
    """Each run that the reports changed, as it was and as it is. The caller lets no one else record meanwhile."""
    by_run: dict[str, list[RunReport]] = {}
    for report in sorted(reports, key=lambda report: report.time):
        by_run.setdefault(report.run, []).append(report)
    known = load_runs(connection, list(by_run))
    pairs = [(known.get(id), _merged(known.get(id), own)) for id, own in by_run.items()]
    changes = [(before, after) for before, after in pairs if before != after]
    heads = [(_head(before) if before else None, _head(after)) for before, after in changes]
    _store(connection, runs, heads)
    for name, (table, _) in _PARTS.items():
        rows = [
            (getattr(before, name, {}).get(key), row)
            for before, after in changes
            for key, row in getattr(after, name).items()
        ]
        _store(connection, table, rows)
    return changes


def _merged(before: RecordedRun | None, reports: Sequence[RunReport]) -> RecordedRun:
    run = before or RecordedRun(reports[0].run, reports[0].name, reports[0].time)
    parts: dict[str, Any] = {name: dict(getattr(run, name)) for name in _PARTS}
    times: dict[str, Any] = {name: getattr(run, name) for name in ("launched", "completed", "failed")}
    for report in reports:
        own = {"run": run.id}
        if moment := report.outcome or (report.launch and "launched"):
            times[moment] = max(times[moment], report.time)
        if report.launch:
            id = _id(run.id, report.launch)
            parts["launches"].setdefault(id, own | asdict(report.launch) | {"id": id, "time": report.time})
        if use := report.use:
            known = parts["uses"].setdefault(use.version, own | asdict(use))
            is_told = use.documents is not None and known["documents"] is not None
            splits = sorted({*known["documents"], *(use.documents or ())}) if is_told else None
            parts["uses"][use.version] = known | {"documents": splits}
        if stretch := report.stretch:
            last = parts["stretches"].get(stretch.id)
            if last is None or (stretch.stop, stretch.closed) > (last["stop"], last["closed"]):
                parts["stretches"][stretch.id] = own | asdict(stretch)
        if model := report.model:
            id = _id(run.id, model.name, model.step, model.parent)
            if report.time > parts["models"].get(id, {}).get("logged", ""):
                parts["models"][id] = own | asdict(model) | {"id": id, "logged": report.time}
    again = run.status != "started" and times["launched"] > max(run.completed, run.failed)
    return replace(run, started=min(run.started, reports[0].time), attempt=run.attempt + again, **times, **parts)


def _id(*values: object) -> str:
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def _head(run: RecordedRun) -> Row:
    return {column.name: getattr(run, column.name) for column in runs.c}


def _store(connection: sa.Connection, table: sa.Table, rows: Sequence[tuple[Row | None, Row]]) -> None:
    if new := [row for old, row in rows if old is None]:
        connection.execute(table.insert(), new)
    for old, row in rows:
        if old is not None and old != row:
            connection.execute(table.update().where(*(key == row[key.name] for key in table.primary_key)), row)
