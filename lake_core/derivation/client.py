"""`generate`: sending requests to an OpenAI-compatible server, and storing each reply as it comes.

A request keeps its place among those in flight until its reply is stored. So a build that is killed loses only those.
"""

import asyncio
import gc
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx2
import openai

from lake_core.derivation.prompts import BYTES_A_TOKEN, Request
from lake_core.derivation.replies import MALFORMED, REFUSED, REJECTED, SUPPRESSED, UNANSWERED, Replies
from lake_core.erasure.text.suppression import Suppressed
from lake_core.runtime.answers import Answer, Answers
from lake_core.runtime.model_server import check_endpoint, client_of
from lake_core.stages.extract.search_text import readings_of
from lake_format.errors import LakeError, SettingsError

_CHECK_SECONDS = 5
_FILES_A_MERGE = 256
_FAILURES_IN_A_ROW = 20
_USUAL_ANSWER_TOKENS = 1000
_TRIES_FOR_RUBBISH = 3
_NO_CONNECTION = "no connection"


class Asking:
    """One pass over the requests that have no stored reply."""

    def __init__(
        self, source: str, replies: Replies, others: Sequence[Answers], in_flight: int, suppressed: Suppressed | None
    ) -> None:
        """`others` are the answers of other sources, which may have made the same requests."""
        prompt, stored = replies.prompt, replies.stored
        self._source, self._settings, self._job, self._most = source, prompt.settings, prompt.job, in_flight
        self._stored, self._failures, self._others = stored, replies.failures, others
        self._suppressed = suppressed
        self._calls, self._tokens = stored.spent(prompt.job)
        self._open: dict[bytes, int] = {}  # the requests in flight, each with the tokens that it may take
        self._reserved = 0
        self._finished: list[tuple[Answer, Answers]] = []
        self._to_store, self._room = asyncio.Event(), asyncio.Event()
        self._in_a_row, self._rejection = 0, ""
        self._advance: Callable[[int], None] = lambda _: None
        self.answered = 0
        self.unanswered = Counter[str]()  # by cause

    def run(
        self, batches: Iterator[Sequence[Request]], advance: Callable[[int], None], check: Callable[[], None]
    ) -> None:
        """`check` is called now and then, and raises if the work has to give way."""
        self._advance = advance
        try:
            with _collecting_often():
                asyncio.run(self._run(batches, check))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._store(self._finished)
        if self._rejection and not self._calls:
            raise self._all_rejected()

    async def _run(self, batches: Iterator[Sequence[Request]], check: Callable[[], None]) -> None:
        async with client_of(self._settings, self._most) as client, asyncio.TaskGroup() as tasks:
            chores = [tasks.create_task(self._keep_storing()), tasks.create_task(self._keep_tidying(check))]
            sent: set[bytes] = set()
            coming = asyncio.ensure_future(asyncio.to_thread(self._next_unknown, batches))
            stop = None
            while not stop and (batch := await coming) is not None:
                # The next batch is looked up while this one is sent, so it may have the same requests again.
                earlier, sent = sent.union(self._open), set()
                coming = asyncio.ensure_future(asyncio.to_thread(self._next_unknown, batches))
                self._advance(batch[0])
                for request in batch[1]:
                    if request.key in earlier or request.key in sent:
                        self._advance(1)
                    elif stop := await self._wait_for_room(request):
                        break
                    else:
                        sent.add(request.key)
                        tasks.create_task(self._ask(client, request))
            await coming
            while self._open:
                await self._change()
            for chore in chores:
                chore.cancel()
        if stop:
            raise stop

    def _next_unknown(self, batches: Iterator[Sequence[Request]]) -> tuple[int, list[Request]] | None:
        """Of the next batch: how many have a reply, and the others."""
        batch = next(batches, None)
        if batch is None:
            return None
        keys = [request.key for request in batch]
        known = self._stored.known(keys) | self._failures.known(keys)
        unknown = [request for request in batch if request.key not in known]
        for other in self._others:
            found = other.find([request.key for request in unknown])
            self._stored.add([Answer(one.key, one.owners, found[one.key]) for one in unknown if one.key in found])
            unknown = [request for request in unknown if request.key not in found]
        if unknown:
            check_endpoint(self._settings, "generate")
        return len(batch) - len(unknown), unknown

    async def _wait_for_room(self, request: Request) -> LakeError | None:
        """Gives an error if the budget has none."""
        budget, parameters = self._settings.budget, self._settings.parameters
        longest = parameters.get("max_completion_tokens") or parameters.get("max_tokens")
        tokens = request.prompt_tokens + (longest if isinstance(longest, int) else _USUAL_ANSWER_TOKENS)
        while True:
            is_over = (budget.calls and self._calls + len(self._open) >= budget.calls) or (
                budget.tokens and self._tokens + self._reserved + tokens > budget.tokens
            )
            if not is_over and len(self._open) < self._most:
                self._open[request.key] = tokens
                self._reserved += tokens
                return None
            if not self._open:
                return LakeError(
                    f"`{self._source}` has reached its `generate.budget`, with {self._calls:,} calls and "
                    f"{self._tokens:,} tokens, so nothing was published. The answers are kept. Raise the budget to go "
                    "on; `lake build --plan` says how much is left."
                )
            await self._change()

    async def _change(self) -> None:
        self._room.clear()
        await self._room.wait()

    async def _ask(self, client: openai.AsyncOpenAI, request: Request) -> None:
        try:
            reply, tokens = await self._reply(client, request)
        except openai.APIError as error:
            reply, tokens = self._failure(error), 0
        if reply is None:
            self._close([request.key])
            return
        answer = Answer(request.key, request.owners, json.dumps(reply), self._job, tokens)
        self._finished.append((answer, self._failures if "failure" in reply else self._stored))
        self._to_store.set()

    async def _reply(self, client: openai.AsyncOpenAI, request: Request) -> tuple[dict[str, Any] | None, int]:
        """The typed methods would take several times the CPU, to check what the server checks again."""
        for _ in range(_TRIES_FOR_RUBBISH):
            response = await client.post("/chat/completions", cast_to=httpx2.Response, body=request.body)
            if parsed := _parsed(response.content):
                self._in_a_row = 0
                reply, tokens = parsed
                if self._has_erased_words(reply):
                    return {"failure": SUPPRESSED, "detail": "the answer has the words of an earlier erasure"}, 0
                return reply, tokens or request.prompt_tokens + len(reply["content"] or "") // BYTES_A_TOKEN
        self._count_failure("its replies are no chat completions. Does the endpoint end in /v1?")
        self._rejection = "something that is no chat completion"
        return {"failure": MALFORMED, "detail": "the server's reply is no chat completion"}, 0

    def _has_erased_words(self, reply: dict[str, Any]) -> bool:
        """Such a reply is never stored. It may make no document, so nothing would hold it for a person to decide."""
        texts = (own for text in filter(None, (reply["content"], reply["reasoning"])) for own in readings_of(text))
        return self._suppressed is not None and any(map(self._suppressed.excerpt, texts))

    def _failure(self, error: openai.APIError) -> dict[str, Any] | None:
        """None leaves the request for another pass."""
        status = error.status_code if isinstance(error, openai.APIStatusError) else None
        cause = f"status {status}" if status else _NO_CONNECTION
        if isinstance(error.__cause__, httpx2.ReadTimeout):
            cause = "no answer in time"
        if status in (401, 403):
            if "@" in (self._settings.endpoint or ""):
                raise self._error(f"refuses the user and password in `endpoint` ({cause}). Correct them.")
            raise self._error(f"refuses the key ({cause}). Put a valid one in {self._settings.api_key_env}.")
        if status in (402, 404, 405) or (status or 400) < 400:
            raise self._error(f"answers with {cause}. Check `endpoint`, which usually ends in /v1, and `model`.")
        if status in (400, 413, 422):
            # The server's own message may quote the document, and logs are beyond erasure.
            said = f": {error.message}" if os.environ.get("LAKE_DEBUG") else ""
            self._rejection = cause + said
            if not self._calls:
                self._count_failure("")
            return {
                "failure": REJECTED,
                "detail": f"the server answered with {cause}, as it does if a prompt is too long",
            }
        self._count_failure(f"has failed many times in a row ({cause}). Check it, and `generate.endpoint`.")
        if self._settings.skip_unanswered and status != 429 and cause != _NO_CONNECTION:
            return {"failure": UNANSWERED, "detail": cause}
        self.unanswered[cause] += 1
        return None

    def _count_failure(self, problem: str) -> None:
        self._in_a_row += 1
        if self._in_a_row >= max(_FAILURES_IN_A_ROW, self._most):
            message = f"The server that `{self._source}` generates with {problem} The answers so far are kept."
            raise LakeError(message) if problem else self._all_rejected()

    def _all_rejected(self) -> LakeError:
        return self._error(
            f"has answered every request with {self._rejection}. Check `model` and `parameters`, and that the prompts "
            "fit the model. LAKE_DEBUG=1 shows the server's message."
        )

    def _error(self, problem: str) -> LakeError:
        return SettingsError(f"The server that `{self._source}` generates with {problem}")

    async def _keep_storing(self) -> None:
        """Whatever has come in during one write goes into the next."""
        while True:
            await self._to_store.wait()
            self._to_store.clear()
            finished, self._finished = self._finished, []
            await asyncio.to_thread(self._store, finished)
            paid = [answer.tokens for answer, place in finished if place is self._stored]
            self._calls, self._tokens = self._calls + len(paid), self._tokens + sum(paid)
            self.answered += len(paid)
            self._close([answer.key for answer, _ in finished])

    async def _keep_tidying(self, check: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            await asyncio.to_thread(check)
            await asyncio.to_thread(self._stored.merge, _FILES_A_MERGE)

    def _store(self, finished: Sequence[tuple[Answer, Answers]]) -> None:
        for place in (self._stored, self._failures):
            place.add([answer for answer, own in finished if own is place])

    def _close(self, keys: Sequence[bytes]) -> None:
        self._reserved -= sum(self._open.pop(key) for key in keys)
        self._advance(len(keys))
        self._room.set()


@contextmanager
def _collecting_often() -> Iterator[None]:
    """Each request leaves cycles of objects. A command collects seldom, so they would pile up and then halt all."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(20_000, 5, 5)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


def _parsed(data: bytes) -> tuple[dict[str, Any], int] | None:
    """The reply and its tokens. None if it is no chat completion."""
    try:
        values = json.loads(data)  # unlike orjson, it takes half of a character, as a cut-off emoji leaves
        choice, usage = values["choices"][0], values.get("usage") or {}
        message = choice["message"]
        content, reasoning = message.get("content"), message.get("reasoning_content") or message.get("reasoning")
        finish = REFUSED if message.get("refusal") else choice.get("finish_reason")
        tokens = int(usage.get("total_tokens") or usage.get("prompt_tokens", 0) + usage.get("completion_tokens", 0))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if not isinstance(content, str | None) or finish in ("abort", "error"):
        return None
    return {
        "content": content and _without_half_characters(content),
        "reasoning": _without_half_characters(reasoning) if isinstance(reasoning, str) else None,
        "finish": finish,
    }, tokens


def _without_half_characters(text: str) -> str:
    return text.encode(errors="ignore").decode()
