"""What a training job tells the lake: one small JSON object in the runs zone for each thing that happens.

A job can only create objects there, so no report amends another, and they can be taken in any order, or twice.
Anyone who trains can write one. Every field is therefore checked, by the writer and again by the reader.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

from lake_format.contact_details import without_contact_details
from lake_format.errors import UsageError, check_format
from lake_format.names import is_name

FORMAT = 2
MOST_BYTES = 1 << 20
HIDDEN = "(hidden)"
ALL_SPLITS = "*"

_DEEPEST = 16
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SECRET_NAME = re.compile(
    r"passw(or)?d|secret|credential|authorization|(api|access|private)[_.-]?key"
    r"|(^|hf|hub|api|auth|access|bearer|session|github)[_.-]?token$",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/?#\s:]*:[^/?#\s]*@|(?<=https://)[^/?#\s]*@")
_URL_SECRET = re.compile(r"([?&][\w-]{0,40}(?:sig|signature|token|key|credential|secret|password)=)[^&\s]*", re.I)


def check_text(value: object, what: str, longest: int = 200) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > longest or _UNPRINTABLE.search(value):
        raise UsageError(f"`{what}` must be one line of text, of 1 to {longest:,} characters.")
    return value


def without_secrets(value: Any, depth: int = 0) -> Any:
    """JSON values, less contact details, logins and signatures in URLs, and text under names such as `api_key`."""
    if depth > _DEEPEST:
        raise UsageError(f"Parameters and metrics may be nested {_DEEPEST} deep at most.")
    if isinstance(value, Mapping):
        return {
            without_contact_details(name): HIDDEN
            if isinstance(item, str | list | Mapping) and _SECRET_NAME.search(name)
            else without_secrets(item, depth + 1)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [without_secrets(item, depth + 1) for item in value]
    if not isinstance(value, str):
        return value
    return without_contact_details(_URL_SECRET.sub(rf"\1{HIDDEN}", _URL_LOGIN.sub("", value)))


def check_name_of(what: str, value: object, longest: int = 200) -> str:
    """Of a run or a model. People look those up, so a name is refused where a parameter is screened."""
    name = check_text(value, what, longest)
    if without_contact_details(name) != name:
        raise UsageError(
            f"`{what}` stays in the lake's history for good, so it cannot hold an email address or a phone number."
        )
    return name


def _check_number(value: object, what: str, least: int = 0) -> None:
    if type(value) is not int or not least <= value < 1 << 63:
        raise UsageError(f"`{what}` must be a whole number, {least} or more.")


def _check_flag(value: object, what: str) -> None:
    if not isinstance(value, bool):
        raise UsageError(f"`{what}` must be true or false.")


def _check_version(value: object) -> None:
    if (
        not isinstance(value, str)
        or not re.fullmatch(r"[^@]+@[1-9][0-9]{0,8}", value)
        or not is_name(value.partition("@")[0])
    ):
        raise UsageError("`version` must be a numbered version, such as web@3.")


def _values(value: object, what: str) -> Any:
    if not isinstance(value, Mapping):
        raise UsageError(f"`{what}` must map names to values.")
    return without_secrets(value)


def _moment(value: str) -> str:
    """In the one form that sorts as text."""
    return datetime.fromisoformat(value).astimezone(UTC).isoformat(timespec="microseconds")


_STREAM_OPTIONS: dict[str, Callable[[object, str], object]] = {
    "source": check_text,
    "part": _check_number,
    "packing": check_text,
    "long_documents": check_text,
    "unit": check_text,
}


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A process has entered the run."""

    params: Mapping[str, Any] = field(default_factory=dict)
    commit: str | None = None
    dirty: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "params", _values(self.params, "params"))
        _check_flag(self.dirty, "dirty")
        if self.commit is not None:
            check_text(self.commit, "commit", 64)


@dataclass(frozen=True, kw_only=True)
class Use:
    """A version was opened."""

    version: str
    fingerprint: str
    # The splits that were asked for as whole documents, of which no steps are recorded. Format 1 did not say.
    documents: list[str] | None = None

    def __post_init__(self) -> None:
        _check_version(self.version)
        for split in self.documents or ():
            check_text(split, "split")
        check_text(self.fingerprint, "fingerprint")


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """One rank has been given the batches of the steps from `start` up to, and without, `stop`."""

    id: str  # the same in each report on this stretch
    version: str
    began: str
    seq_len: int
    global_batch: int
    seed: str  # in digits, since it may not fit 64 bits
    split: str
    rank: int
    world_size: int
    start: int
    stop: int
    closed: bool = False  # else it may have gone further than `stop`
    predecessors: list[int] = field(default_factory=list)  # the version's, by which a switch to a successor is known
    options: Mapping[str, str | int] = field(default_factory=dict)  # the stream's other settings, where it gave any

    def __post_init__(self) -> None:
        object.__setattr__(self, "began", _moment(self.began))
        for name in ("id", "split"):
            check_text(getattr(self, name), name)
        if not re.fullmatch(r"-?[0-9]{1,200}", self.seed):
            raise UsageError("`seed` must be a whole number of up to 200 digits.")
        for name, least in (("seq_len", 1), ("global_batch", 1), ("rank", 0), ("world_size", 1), ("start", 0)):
            _check_number(getattr(self, name), name, least)
        _check_number(self.stop, "stop", self.start)
        _check_flag(self.closed, "closed")
        _check_version(self.version)
        if not isinstance(self.predecessors, list) or any(type(number) is not int for number in self.predecessors):
            raise UsageError("`predecessors` must be a list of version numbers.")
        for name, value in self.options.items():
            if name not in _STREAM_OPTIONS:
                raise UsageError(f"`options` may hold only: {', '.join(_STREAM_OPTIONS)}.")
            _STREAM_OPTIONS[name](value, name)


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    uri: str | None = None
    step: int | None = None  # how many global batches it has been trained on
    metrics: Mapping[str, Any] = field(default_factory=dict)
    parent: str | None = None  # the model that it was fine-tuned from
    positions: Mapping[str, int] = field(default_factory=dict)  # by stretch: where its process's streams stood then

    def __post_init__(self) -> None:
        check_text(self.name, "name")
        object.__setattr__(self, "metrics", _values(self.metrics, "metrics"))
        if self.uri is not None:
            object.__setattr__(self, "uri", without_secrets(check_text(self.uri, "uri", 4000)))
        if self.step is not None:
            _check_number(self.step, "step")
        for id, step in self.positions.items():
            _check_number(step, check_text(id, "positions"))
        if self.parent is not None:
            check_text(self.parent, "parent")


@dataclass(frozen=True, kw_only=True)
class RunReport:
    format: int = FORMAT
    run: str  # its id, which all ranks and resumes share
    name: str
    time: str
    launch: Launch | None = None
    use: Use | None = None
    stretch: Stretch | None = None
    model: Model | None = None
    outcome: Literal["completed", "failed"] | None = None

    def __post_init__(self) -> None:
        check_text(self.run, "run_id", 400)
        check_text(self.name, "name")
        object.__setattr__(self, "time", _moment(self.time))
        if self.outcome not in (None, "completed", "failed"):
            raise UsageError("`outcome` must be completed or failed.")

    def to_json(self) -> bytes:
        data = orjson.dumps(self)
        if len(data) > MOST_BYTES:
            raise UsageError(f"Parameters or metrics may take {MOST_BYTES:,} bytes as JSON. Leave out the large ones.")
        return data

    @classmethod
    def from_json(cls, data: bytes) -> "RunReport":
        """Raises a `LakeError` that quotes nothing of the data."""
        if len(data) > MOST_BYTES:
            raise UsageError(f"It is larger than {MOST_BYTES:,} bytes.")
        try:
            values = orjson.loads(data)
            check_format("It", values.get("format"), FORMAT)
            parts = {"launch": Launch, "use": Use, "stretch": Stretch, "model": Model}
            made = {name: kind(**values[name]) for name, kind in parts.items() if values.get(name) is not None}
            return cls(**values | made)
        except UsageError:
            raise
        except (AttributeError, OverflowError, TypeError, ValueError):
            raise UsageError("It is not JSON with the fields of a run report.") from None
