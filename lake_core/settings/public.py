"""Settings as a manifest may show them."""

from typing import Any

from pydantic import BaseModel

from lake_core.settings.section import PRIVATE

HIDDEN = "(private)"


def public_values(value: Any) -> Any:
    """JSON values, with each private field that was changed from its default hidden. The build's recipe has them."""
    if isinstance(value, BaseModel):
        dumped = value.model_dump(mode="json")
        for name, field in type(value).model_fields.items():
            key, own = field.alias or name, getattr(value, name)
            if key not in dumped:
                continue
            if field.json_schema_extra == PRIVATE and own != field.get_default(call_default_factory=True):
                dumped[key] = HIDDEN
            elif _holds_section(own):
                dumped[key] = public_values(own)
        return dumped
    if isinstance(value, dict):
        return {key: public_values(item) for key, item in value.items()}
    return [public_values(item) for item in value] if isinstance(value, list | tuple) else value


def _holds_section(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, BaseModel) for item in items)
