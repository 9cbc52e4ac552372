"""Making a checkout's settings those of record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from lake_core.base import clock
from lake_core.history.log import NotAllowedError
from lake_core.history.settings import Record, append_record, newest_number, newest_record
from lake_core.lake import Lake
from lake_core.pipeline.specs import Specs
from lake_core.settings.load import settings_of
from lake_core.settings.shared import changes
from lake_core.team.comparison import FILES, Comparison
from lake_core.team.rights import Settings, affected, check_policy, needing_an_admin
from lake_format.errors import LakeError, SettingsError

_MOST_KEYS = 50


class BehindError(LakeError):
    """The settings of record have changed since the checkout last saw them."""


@dataclass(frozen=True)
class Applied:
    record: Record
    changed: Sequence[str] | None  # keys; None if the record was the same already

    def __str__(self) -> str:
        if self.changed is None:
            return f"Nothing to apply: this checkout has the settings of record, {self.record}."
        return f"Applied as settings of record {self.record.number}: {', '.join(self.changed) or 'no setting'}."


def apply_settings(lake: Lake, *, force: bool = False) -> Applied:
    """It refuses a checkout that lacks changes of record, unless `force` says to undo those."""
    assert lake.record is None
    lake.prepare()
    with lake.in_use(), lake.history.turn("the settings of record"):
        comparison = _compared(lake, force)
        if comparison.is_behind and not force:
            raise _behind(comparison)
        lake.files_of_record = comparison.absent_files
        if comparison.record and comparison.is_same:
            # A folder that was restored or cloned anew is still the one that applied it.
            holds_the_lake = lake.zones.raw.url().startswith(f"{lake.folder}/")
            is_same_folder = not lake.checkout.seen() and (
                holds_the_lake or comparison.record.folder == lake.checkout.id
            )
            lake.checkout.remember(comparison.record.id, applied=is_same_folder)
            applied = Applied(comparison.record, None)
        else:
            applied = _append(lake, comparison)
        lake.write_info()
    return applied


def apply_if_alone(lake: Lake) -> None:
    """For one person, lake.yaml is what counts, so the record keeps up with it."""
    record = newest_record(lake.history)
    if lake.record is None and (record is None or lake.is_alone(record)) and not Comparison.of(lake).is_same:
        with suppress(BehindError):  # another checkout came first
            apply_settings(lake)
        lake.follow_record()


def check_source_applied(lake: Lake, source: str) -> None:
    """A drop is cut into records as it lands, so it must not land under other settings than its sender sees."""
    if lake.record is None:
        return
    own = settings_of(lake.own_document)
    if (
        source in own.sources
        and own.source(source).reading.identity() != lake.settings.source(source).reading.identity()
    ):
        raise BehindError(
            f"lake.yaml reads `{source}` otherwise than the settings of record do, so nothing has landed. "
            "Run `lake settings diff`, and then `lake settings apply` or `lake settings pull`."
        )


def _compared(lake: Lake, force: bool) -> Comparison:
    try:
        return Comparison.of(lake)
    except LakeError:
        if not force:
            raise
        lake.history.require_admin("replace settings of record that cannot be read")
        return Comparison.of(lake, with_record=False)


def _append(lake: Lake, comparison: Comparison) -> Applied:
    history, head = lake.history, lake.history.head()
    landed = [name for name, drops in history.drops().items() if not all(drop.made_from for drop in drops)]
    before, after = _settings_before(lake, comparison.record, landed), Settings(lake.settings, comparison.files, landed)
    if comparison.record is None and newest_number(history):
        history.require_admin("replace settings of record that are lost")
    for change in needing_an_admin(before, after) if before else ():
        try:
            history.require_admin(change)
        except NotAllowedError as error:
            undo = "Nothing was applied. `lake settings pull --discard` undoes your edits."
            raise NotAllowedError(f"{error} {undo}") from None
    check_policy(after, lake.document, lake.published.datasets())
    names = affected(before, after)
    if head and head.people.is_team:  # a mistake would stop everyone's sensors
        specs = Specs(lake)
        for name in lake.settings.sources:
            specs.source(name)
        for name in lake.settings.datasets.keys() & names:
            specs.outline(name)
    artifacts = lake.artifacts()
    files = {key: {path: artifacts.pin(path, "file").sha256 for path in own} for key, own in comparison.files.items()}
    number = newest_number(history) + 1
    record = Record(
        number=number,
        by=history.user(),
        time=clock.now(),
        values=comparison.values,
        files=files,
        affects=names,
        folder=lake.checkout.id,
    )
    places = (change.place for change in changes(comparison.of_record, comparison.own))
    changed = list(dict.fromkeys(FILES if place[0] == FILES else ".".join(place[:2]) for place in places))
    lake.checkout.remember(record.id, applied=True)  # first, so that a crash leaves the checkout up to date
    append_record(history, record, changed[:_MOST_KEYS])
    return Applied(record, changed)


def _settings_before(lake: Lake, record: Record | None, landed: Sequence[str]) -> Settings | None:
    try:
        return Settings(lake.settings_of(record)[0], record.files, landed) if record else None
    except SettingsError:  # a later release may refuse them
        lake.history.require_admin("replace settings of record that cannot be used")
        return None


def _behind(comparison: Comparison) -> BehindError:
    fix = (
        "Run `lake settings pull` and try again. It keeps your own edits, unless the record has changed the same value."
    )
    if comparison.base is None:
        fix = (
            "This checkout has never seen them, so nothing shows which side changed. Run `lake settings pull` to take "
            "them. Only if lake.yaml is sure to be newer, run `lake settings apply --force`."
        )
    title = f"This checkout lacks changes of the settings of record, {comparison.record}, so nothing was done:"
    return BehindError("\n".join([title, *comparison.lines(), fix]))
