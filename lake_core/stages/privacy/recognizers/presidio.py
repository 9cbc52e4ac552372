"""Presidio's pattern recognizers, without its language models and without the network.

Importing `presidio_analyzer` imports spaCy and, where they are installed, torch and transformers: five seconds in
each worker, none of which the pattern recognizers use. So their modules are run here on their own, outside
`sys.modules`, and whatever else imports Presidio gets the ordinary package.
"""

import builtins
import importlib.util
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

_PACKAGE = "presidio_analyzer"
MODULES = {
    "EmailRecognizer": "predefined_recognizers.generic.email_recognizer",
    "CreditCardRecognizer": "predefined_recognizers.generic.credit_card_recognizer",
    "IbanRecognizer": "predefined_recognizers.generic.iban_recognizer",
    "IpRecognizer": "predefined_recognizers.generic.ip_recognizer",
    "UsSsnRecognizer": "predefined_recognizers.country_specific.us.us_ssn_recognizer",
}


@cache
def recognizer(name: str) -> Any:
    try:
        return getattr(_module(MODULES[name]), name)()
    except (OSError, ImportError, AttributeError):  # a release of Presidio with its files in other places
        found = getattr(importlib.import_module(f"{_PACKAGE}.predefined_recognizers"), name)
        if name == "EmailRecognizer":
            vars(importlib.import_module(found.__module__))["tldextract"] = _offline_tldextract()
        return found()


def pattern_recognizer(kind: str, pattern: str, is_valid: Callable[[str], bool]) -> Any:
    """A Presidio recognizer whose matches count only if they are valid."""
    try:
        package = _import(_PACKAGE, names=("Pattern", "PatternRecognizer"))
    except (OSError, ImportError, AttributeError):
        package = importlib.import_module(_PACKAGE)
    made = package.PatternRecognizer(kind, patterns=[package.Pattern(kind, pattern, 0.5)])
    made.validate_result = is_valid
    return made


@cache
def _module(name: str) -> ModuleType:
    package = importlib.util.find_spec(_PACKAGE)
    if package is None or package.origin is None:
        raise ImportError(f"{_PACKAGE} is not installed")
    path = Path(package.origin).parent.joinpath(*name.split(".")).with_suffix(".py")
    spec = importlib.util.spec_from_file_location(f"{_PACKAGE}.{name}", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    spec.loader.exec_module(module)
    return module


def _import(name: str, outer: Any = None, inner: Any = None, names: Any = (), level: int = 0) -> Any:
    if name == _PACKAGE:  # It exports each class from a module of the same name in snake case.
        modules = {wanted: _module(re.sub(r"\B(?=[A-Z])", "_", wanted).lower()) for wanted in names}
        return SimpleNamespace(**{wanted: getattr(module, wanted) for wanted, module in modules.items()})
    if name == f"{_PACKAGE}.nlp_engine":  # needed for annotations only
        return SimpleNamespace(NlpArtifacts=object)
    if name.startswith(f"{_PACKAGE}."):
        return _module(name.removeprefix(f"{_PACKAGE}."))
    if name == "tldextract":
        return _offline_tldextract()
    return builtins.__import__(name, outer, inner, names, level)


def _offline_tldextract() -> SimpleNamespace:
    """By default it downloads the public suffix list. This one keeps to the copy in its package."""
    import tldextract

    return SimpleNamespace(extract=tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None))
