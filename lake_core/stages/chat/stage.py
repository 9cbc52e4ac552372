"""The `templated` stage: the conversations that the dataset's chat template can render."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from lake_core.base.words import plural
from lake_core.runtime.document_stage import DocumentStage, Verdicts
from lake_core.runtime.statistics import Statistics, added
from lake_core.runtime.work import StageResult, Work
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_format.errors import SettingsError

TEMPLATED = "templated"


@dataclass(frozen=True)
class Templated(DocumentStage):
    name = TEMPLATED
    version = 1
    reads = ("messages", "tools")
    writes = ("detail",)

    tokenizer: Tokenizer

    def setting_behind(self, rule: str) -> str:
        return "chat_template"

    def identity(self) -> Mapping[str, Any]:
        assert self.tokenizer.template is not None
        return {"tokenizer": self.tokenizer.identity(), "template": self.tokenizer.template.identity()}

    def warm_up(self) -> None:
        from lake_core.stages.chat.tokens import templates_of

        templates_of(self.tokenizer)

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        from lake_core.stages.chat.template import Unrendered, left_out
        from lake_core.stages.chat.tokens import rendering_of

        rules: list[str | None] = [None] * len(batch)
        details, counts = rules.copy(), Counter[str]()
        for at, row in enumerate(batch.to_pylist()):
            messages, tools = json.loads(row["messages"]), json.loads(row["tools"] or "null")
            try:
                counts.update(left_out(messages, tools, rendering_of(self.tokenizer, messages, tools)))
            except Unrendered as refusal:
                rules[at], details[at] = refusal.args
        return Verdicts(pa.array(rules, pa.string()), {"detail": pa.array(details, pa.string())}, counts)

    def run(self, work: Work) -> StageResult:
        result = super().run(work)
        return replace(result, warnings=[*result.warnings, *_warnings(work.inputs.source, added(result.statistics))])


def _warnings(source: str, statistics: Statistics) -> Iterator[str]:
    if removed := {reason: count for reason, count in statistics.removed.items() if reason.startswith(TEMPLATED)}:
        listed = ", ".join(f"{count:,} as {reason}" for reason, count in removed.items())
        message = f"The chat template cannot render some conversations of `{source}`, which are left out: {listed}."
        if not statistics.records_out:
            raise SettingsError(
                f"The chat template renders no conversation of `{source}` ({listed}). It may not take their system "
                "prompts, tools or order of turns. Choose another `chat_template`, or edit them in a stage."
            )
        yield f"{message} `lake ledger` has each one's cause."
    for part, count in statistics.counts.items():
        effect = ", and a turn that only calls a tool teaches an empty answer" if part == "tool_calls" else ""
        yield (
            f"The chat template has no place for the {part.replace('_', ' ')} of {plural(count, 'conversation')}"
            f" of `{source}`, so their tokens lack that part{effect}. Choose a "
            "`chat_template` that has, or leave them out with `where`."
        )
