"""The `policy` section, which only an admin's key can change."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from lake_core.settings.opt_outs import OptOutSettings
from lake_core.settings.privacy import PiiSettings
from lake_core.settings.section import ONE_OR_MORE, Name, Section

_PII_ACTIONS = ("keep", "redact", "drop")  # from the least strict
_OPT_OUT_ACTIONS = ("ignore", "mark", "honor")


class DatasetPolicy(Section):
    licenses: Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)] | None = None
    """The only [licences](policy.md#licences) that the dataset's documents and labels may have."""
    regions: Annotated[tuple[Name, ...], ONE_OR_MORE, Field(min_length=1)] | None = None
    """The only [regions](policy.md#regions) that the dataset's sources may have. A source with no `region` is refused.
    """


class Policy(Section):
    protected: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    """Datasets and mixes that [only an admin can change or withdraw](policy.md#protected-datasets). This also covers
    everything that they are made from."""
    datasets: dict[Name, DatasetPolicy] = Field(default_factory=dict)
    """The licences and regions that a dataset or mix may hold, under its name."""
    pii: PiiSettings | None = None
    """The minimum screening that every source must have, written like a source's `pii`. `{}` forbids every exemption.
    """
    opt_outs: OptOutSettings | None = None
    """The minimum handling of opt-outs that every source must have, written like a source's `opt_outs`, such as
    `honor`."""
    undeclared_sources: Literal["allow", "refuse"] = "allow"
    """Whether files may be added to a source that is not listed under `sources`."""
    require_run: bool = False
    """Does the same as the top-level `require_run`, but only an admin can switch it off."""
    second_person: bool = False
    """`true` means that a [candidate](review.md#deciding) must be approved by someone who did not make it."""
    approvers: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    """The people who may approve or reject candidates, besides admins. By default every writer may."""

    def shortfalls(self, pii: PiiSettings, opt_outs: OptOutSettings) -> Iterator[tuple[str, str]]:
        """Where a source's settings are less strict: the key, and what the policy asks of it."""
        if self.pii:
            yield from (("pii", demand) for demand in _of_screening(self.pii, pii))
        if self.opt_outs:
            yield from (("opt_outs", demand) for demand in _of_opt_outs(self.opt_outs, opt_outs))


def _of_screening(least: PiiSettings, own: PiiSettings) -> Iterator[str]:
    for kind in least.kinds:
        due, given = least.actions.get(kind, least.action), own.actions.get(kind, own.action)
        if kind not in own.kinds:
            yield f"that it looks for {kind}, as `policy.pii` does"
        elif _PII_ACTIONS.index(given) < _PII_ACTIONS.index(due):
            yield f"the action `{due}` for {kind}, and not `{given}`"
    for key in ("patterns", "recognizers"):
        for kind, way in getattr(least, key).items():
            if kind in own.kinds and getattr(own, key).get(kind) != way:
                yield f"the `{key}` entry that `policy.pii` has for {kind}"
    if least.names and own.names and (own.names.engine, own.names.model) != (least.names.engine, least.names.model):
        yield f"the model {least.names.model} for `names`"
    for key in ("keep_fields", "allow"):
        if set(getattr(own, key)) - set(getattr(least, key)):
            yield f"that `{key}` lists only what `policy.pii.{key}` does"


def _of_opt_outs(least: OptOutSettings, own: OptOutSettings) -> Iterator[str]:
    if _OPT_OUT_ACTIONS.index(own.action) < _OPT_OUT_ACTIONS.index(least.action):
        yield f"`{least.action}`, and not `{own.action}`"
    for key in ("crawlers", "domains"):
        if lacking := [one for one in getattr(least, key) if one not in getattr(own, key)]:
            yield f"that `{key}` lists {', '.join(lacking)}"
    if least.robots and own.robots != least.robots:
        yield f"`robots: {least.robots}`"
