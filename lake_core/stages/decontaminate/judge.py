"""Asking a model whether a passage is an eval item in other words."""

import asyncio
import re
from collections.abc import Sequence

import openai

from lake_core.runtime.model_server import check_endpoint, client_of
from lake_core.settings.derived import Server
from lake_core.stages.decontaminate.paraphrases import Candidate
from lake_format.errors import LakeError, SettingsError

_IN_FLIGHT = 16
_PROMPT = """Below are an item of a test, and a passage from a document. Does the passage hold that same item, in the \
same or other words, so that reading it would give the item away? Another question on the same subject, or with other \
numbers, does not. Answer with one word, yes or no.

Item:
{item}

Passage:
{passage}"""


def are_the_same(server: Server, candidates: Sequence[Candidate]) -> list[bool]:
    if not server.endpoint:
        raise SettingsError("The `judge` has no `endpoint`. Give that of an OpenAI-compatible server.")
    if not candidates:
        return []
    check_endpoint(server, "judge")
    try:
        return asyncio.run(_ask_all(server, candidates))
    except openai.OpenAIError as error:  # its message may quote the passage
        raise LakeError(
            f"The judge {server.model} did not answer ({type(error).__name__}). Check its `endpoint` and `model`, and "
            "build again: finished chunks are not asked about twice."
        ) from None


async def _ask_all(server: Server, candidates: Sequence[Candidate]) -> list[bool]:
    async def ask(candidate: Candidate) -> bool:
        """An answer that is neither counts as yes, since an item that stays does more harm than a page that goes."""
        asked = _PROMPT.format(item=candidate.item, passage=candidate.passage)
        reply = await client.chat.completions.create(
            model=server.model, messages=[{"role": "user", "content": asked}], temperature=0
        )
        said = (reply.choices[0].message.content or "").rpartition("</think>")[2] if reply.choices else ""
        return not re.match(r"\W*no\b", said, re.IGNORECASE)

    async with client_of(server, _IN_FLIGHT) as client:
        return await asyncio.gather(*map(ask, candidates))
