"""The formatting that changes what a run says: its font, whether it is raised or hidden, and its list."""

from typing import Any

from lake_core.stages.extract.formats.package import attribute, local_name

Properties = dict[str, str]

_MOST_ANCESTORS = 20


def child(element: Any, name: str) -> Any:
    return None if element is None else next(element.iterchildren("{*}" + name), None)


def value_of(element: Any, name: str) -> str | None:
    return attribute(child(element, name))


def is_on(element: Any) -> bool:
    """A switch is on by being there."""
    return element is not None and attribute(element) not in ("0", "false", "off")


def own_properties(formatting: Any) -> Properties:
    """Of an `rPr` or a `pPr`."""
    found: Properties = {}
    for element in () if formatting is None else formatting:
        match name := local_name(element):
            case "vanish":
                found[name] = "on" if is_on(element) else ""
            case "vertAlign" | "position" | "rStyle" | "pStyle":
                found[name] = attribute(element) or ""
            case "rFonts":
                font = attribute(element, "asciiTheme") or attribute(element, "ascii") or attribute(element, "hAnsi")
                found |= {"font": font} if font else {}
            case "numPr":
                found |= {local_name(part): attribute(part) or "" for part in element}
            case "framePr":
                found["dropCap"] = attribute(element, "dropCap") or "none"
    return found


class Styles:
    def __init__(self, root: Any) -> None:
        self._elements = {attribute(style, "styleId"): style for style in root.iterfind("{*}style")}
        self._resolved: dict[str | None, Properties] = {}

    def of(self, name: str | None) -> Properties:
        """With what the style inherits."""
        if name not in self._resolved:
            found: Properties = {}
            style = self._elements.get(name) if name else None
            for _ in range(_MOST_ANCESTORS):
                if style is None:
                    break
                found = own_properties(child(style, "pPr")) | own_properties(child(style, "rPr")) | found
                style = self._elements.get(value_of(style, "basedOn") or "")
            self._resolved[name] = found
        return self._resolved[name]
