"""The last attempt to bring each source, dataset and mix up to date."""

from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from lake_core.base import clock
from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import attempts

Kind = Literal["source", "dataset", "mix"]
Outcome = Literal["started", "done", "failed"]


@dataclass(frozen=True)
class Attempt:
    kind: Kind
    name: str
    key: str  # stands for the drops and settings that it worked from
    outcome: Outcome
    tries: int  # with this key
    message: str  # why it failed; else warnings, a line each
    updated: str


def last_attempts(catalog: Catalog) -> dict[tuple[str, str], Attempt]:
    with catalog.read() as connection:
        return {(row.kind, row.name): Attempt(**row._asdict()) for row in connection.execute(sa.select(attempts))}


def record_attempt(catalog: Catalog, kind: Kind, name: str, key: str, outcome: Outcome, message: str = "") -> None:
    this = (attempts.c.kind == kind) & (attempts.c.name == name)
    with catalog.lock("the record of attempts"), catalog.write() as connection:
        last = connection.execute(sa.select(attempts).where(this & (attempts.c.key == key))).first()
        if last and last.outcome == "done" and outcome == "started":
            return  # going over finished work again leaves it finished
        tries = (last.tries if last else 0) + (outcome == "started")
        connection.execute(attempts.delete().where(this))
        connection.execute(attempts.insert(), asdict(Attempt(kind, name, key, outcome, tries, message, clock.now())))


def forget_attempt(catalog: Catalog, name: str) -> None:
    """Of a dataset or a mix, so that it is due again."""
    with catalog.lock("the record of attempts"), catalog.write() as connection:
        connection.execute(attempts.delete().where(attempts.c.kind != "source", attempts.c.name == name))
