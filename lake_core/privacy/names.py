"""Names and places, found by a model."""

from typing import Any

from lake_format.errors import SettingsError

NameModel = Any


def pin_name_model(settings: Any, artifacts: Any) -> NameModel:
    raise SettingsError("`pii.names` is not available.")
