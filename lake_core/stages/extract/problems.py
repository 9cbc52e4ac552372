"""Problems with their solutions: the fields that hold them, and those that a verifier needs."""

import re
from collections.abc import Container
from decimal import Decimal
from typing import Any

from lake_core.stages.extract.fields import fold
from lake_core.stages.extract.values import as_text

QUESTIONS = ("instruction", "prompt", "question", "query", "problem", "input", "inputs", "inputText")
CONTEXTS = ("input", "context")
RESPONSES = ("output", "response", "completion")
SOLUTIONS = ("solution", "worked_solution", "generated_solution", "canonical_solution")
RATIONALES = ("rationale", "explanation", "chain_of_thought", "cot")  # they lead to an answer, and may not state it
FINAL_ANSWERS = ("answer", "final_answer", "expected_answer", "ground_truth", "gt_answer", "answer_gt")
TARGETS = ("target", "targets")

_FOR_VERIFIERS = {*FINAL_ANSWERS, *SOLUTIONS, *TARGETS, "answers", "reward_model", "verification_info"}
_FOR_VERIFIERS |= {"test", "tests", "test_list", "test_cases", "unit_tests", "entry_point"}
# A prompt's reward may need more. Others are not published unasked, since they may say who wrote it.
_FOR_REWARDS = re.compile(
    r"(?:.*_)?(?:(?:answer|solution|truth|target|test|testcase|reward|label|reference|constraint|rubric)s?"
    r"|gt|gold|golden|correct|expected|verif\w+)(?:_.*)?"
    r"|data_source|ability|extra_info|info|task|dataset|nums|numbers|choices|options|kwargs|instruction_id_list"
)
_OF_A_PERSON = re.compile(r"(?:.*_)?(?:author|user|username|owner|annotator|by|email|ip)(?:_.*)?")


def is_for_verifier(name: str, *, is_prompt: bool) -> bool:
    """`is_prompt` says that the record has no answer to learn."""
    if name in _FOR_VERIFIERS:
        return True
    return is_prompt and bool(_FOR_REWARDS.fullmatch(name[:80])) and not _OF_A_PERSON.fullmatch(name[:80])


def problem_text(fields: dict[str, Any], text: str | None, spoken_for: Container[str]) -> str | None:
    """A problem, its solution and its answer as paragraphs. `text` is what the record's text field holds, if any."""
    named = {fold(key): value for key, value in fields.items() if _is_text(value)}

    def take(names: tuple[str, ...], *, unless_spoken_for: bool = False) -> str | None:
        name = next((name for name in map(fold, names) if name in named and named[name] != ""), None)
        if name is None or (unless_spoken_for and name in spoken_for):
            return None
        value = named.pop(name)
        return ("\n".join(value) if isinstance(value, list) else as_text(value)).strip() or None

    has_answers = not {fold(key) for key in fields}.isdisjoint((*RESPONSES, *SOLUTIONS, *FINAL_ANSWERS, *TARGETS))
    question = take(QUESTIONS)
    contexts = [take((name,), unless_spoken_for=True) for name in CONTEXTS]
    worked = [take(names, unless_spoken_for=True) for names in (RATIONALES, SOLUTIONS, RESPONSES)]
    if not (any(worked) if text else question and has_answers):
        return None
    if text:
        question, *worked = (part if part and part not in text else None for part in (question, *worked))
    answer = take((*FINAL_ANSWERS, *TARGETS))
    if answer and (any(worked) or text):
        last = next(filter(None, reversed([text, *worked])), "")
        answer = None if f"\\boxed{{{answer}}}" in last or answer == last else f"Answer: {answer}"
    if text and not any(worked):
        return None
    return "\n\n".join(filter(None, [question, *contexts, text, *worked, answer]))


def _is_text(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str | bytes | int | float | Decimal)
