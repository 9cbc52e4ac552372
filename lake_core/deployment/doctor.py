"""`lake doctor`: which role the present identity has, and the checks for that role."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lake_core.base.zones import Zones
from lake_core.deployment import roles
from lake_core.deployment.diagnoses import Diagnosis, check
from lake_core.lake import Lake
from lake_format.errors import LakeError, SettingsError, UsageError
from lake_format.names import check_name
from lake_format.published import Published
from lake_reader.location import find_published


def examine(
    location: str, role: str | None = None, datasets: Sequence[str] = (), source: str | None = None
) -> tuple[str, Iterator[Diagnosis]]:
    """The role, which by default is the one that the permissions suggest, and the diagnoses as they are made.

    `location` is a lake folder, or, for a trainer, whatever `open_version` takes.
    """
    named = [check_name(name, "dataset") for name in datasets]
    lake, zones, unusable = _open(location)
    try:
        access = roles.find_access(zones, source and check_name(source, "source"))
    except LakeError as error:
        return role or "unknown", iter([Diagnosis("storage", False, str(error))])
    # With no settings at hand, only a trainer's question can be meant: is this identity safe to train with?
    role = role or (roles.likely_role(access) if lake or _has_settings(location) else "trainer")
    if role == "pipeline" and unusable:
        raise unusable

    def diagnoses() -> Iterator[Diagnosis]:
        checked = list(roles.check_zones(zones, access, role))
        yield from checked
        if role == "pipeline" and lake and all(diagnosis.ok for diagnosis in checked):
            from lake_core.deployment.services import check_services

            yield from check_services(lake)
        elif role == "auditor" and lake and all(diagnosis.ok for diagnosis in checked):
            yield check("catalog", partial(roles.try_reading_catalog, lake))
        elif role in ("trainer", "researcher") and "read" in access["published"]:
            yield from roles.check_datasets(Published(zones.published), named)
            if zones.published.local_path() and _has_settings(location):
                yield roles.check_settings_closed(Path(location).expanduser().resolve())

    return role, diagnoses()


def _open(location: str) -> tuple[Lake | None, Zones, LakeError | None]:
    """A trainer may be unable to read lake.yaml, or lack the variables that it names."""
    unusable: LakeError = UsageError("The pipeline's checks need lake.yaml. Name its folder with --lake.")
    if "://" not in location:
        try:
            lake = Lake(location, contact=False)
        except SettingsError as error:
            unusable = error
        else:
            return lake, lake.zones, None
    try:
        return None, Zones.around(find_published(location)), unusable
    except UsageError:
        if "://" in location:
            raise
        raise unusable from None


def _has_settings(location: str) -> bool:
    return "://" not in location and Path(location, "lake.yaml").expanduser().exists()
