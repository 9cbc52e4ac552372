"""The modalities: text, images, and tables of labels."""

from typing import TYPE_CHECKING

from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.model import SourceSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.dedup.policy import PictureSignatures, TextSignatures
from lake_core.stages.filters.stages import TEXT_FILTERS
from lake_core.stages.images.scores import picture_scores
from lake_core.stages.images.stage import ImageChecks
from lake_core.stages.modality import Modality
from lake_format.schema import CHAT_COLUMNS

if TYPE_CHECKING:
    from lake_core.stages.extract.conversion import Converter


# Converters are imported late because they load the parsers.
def _text_converter(settings: ReadingSettings) -> "Converter":
    from lake_core.stages.chat.converter import ConversationConverter
    from lake_core.stages.extract.converters import TextConverter

    return (ConversationConverter if settings.has_conversations else TextConverter)(settings)


def _image_converter(settings: ReadingSettings) -> "Converter":
    from lake_core.stages.extract.converters import ImageConverter

    return ImageConverter(settings)


def _table_converter(settings: ReadingSettings) -> "Converter":
    from lake_core.stages.extract.converters import TableConverter

    return TableConverter(settings)


def _text_identity(settings: ReadingSettings) -> tuple[str, ...]:
    if settings.has_conversations:
        return ("messages", *CHAT_COLUMNS)
    return ("text",)


def _image_identity(settings: ReadingSettings) -> tuple[str, ...]:
    return ("image", "text")


def _table_identity(settings: ReadingSettings) -> tuple[str, ...]:
    return ("metadata",)


def _image_checks(settings: SourceSettings, artifacts: Artifacts) -> ImageChecks:
    return ImageChecks(settings.images)


TEXT = Modality("text", _text_converter, _text_identity, TEXT_FILTERS, TextSignatures)
IMAGE = Modality(
    "image",
    _image_converter,
    _image_identity,
    {"heuristics": _image_checks, "scores": picture_scores},
    PictureSignatures,
    binary="image",
    sidecars=True,
)
TABLE = Modality("table", _table_converter, _table_identity, holds_documents=False)

MODALITIES = {modality.name: modality for modality in (TEXT, IMAGE, TABLE)}
