"""Problems with their solutions: the fields that hold them, and those that a verifier needs."""

import re
from collections.abc import Container
from decimal import Decimal
from string import ascii_uppercase
from typing import Any

from lake_core.stages.extract.fields import fold
from lake_core.stages.extract.values import as_text

QUESTIONS = ("instruction", "prompt", "question", "query", "problem", "input", "inputs", "inputText")
CONTEXTS = ("input", "context")
OPTIONS = ("choices", "options")
RESPONSES = ("output", "response", "completion")
SOLUTIONS = ("solution", "worked_solution", "generated_solution", "canonical_solution")
RATIONALES = ("rationale", "explanation", "chain_of_thought", "cot")  # they lead to an answer, and may not state it
FINAL_ANSWERS = ("answer", "final_answer", "expected_answer", "ground_truth", "gt_answer", "answer_gt")
TARGETS = ("target", "targets")

_FOR_VERIFIERS = {*FINAL_ANSWERS, *SOLUTIONS, *TARGETS, "answers", "reward_model", "verification_info"}
_FOR_VERIFIERS |= {"test", "tests", "test_list", "test_cases", "unit_tests", "input_output", "entry_point"}
# A prompt's reward may need more. Others are not published unasked, since they may say who wrote it.
_FOR_REWARDS = re.compile(
    r"(?:.*_)?(?:(?:answer|solution|truth|target|test|testcase|reward|label|reference|constraint|rubric)s?"
    r"|gt|gold|golden|correct|expected|verif\w+)(?:_.*)?"
    r"|data_source|ability|extra_info|info|task|dataset|nums|numbers|choices|options|kwargs|instruction_id_list"
)
_OF_A_PERSON = re.compile(r"(?:.*_)?(?:author|user|username|owner|annotator|by|email|ip)(?:_.*)?")
_BEFORE_WORDS = re.compile(r"\A(?:\s*\n| (?!\s))")  # and not the indent of code
_LETTERED = re.compile(r"\(?A[.):]")


def is_exercise(names: Container[str]) -> bool:
    """As in MBPP, where `text` is the problem and `code` its solution."""
    return "code" in names and "test_list" in names


def solution_names(names: Container[str]) -> tuple[str, ...]:
    return (*SOLUTIONS, "code") if is_exercise(names) else SOLUTIONS


def options_text(options: Any, answer: Any) -> str | None:
    """A line for each option, with its letter if it has one or the answer is one."""
    letters = None
    if isinstance(options, dict) and options.keys() == {"text", "label"}:
        options, letters = options["text"], options["label"]
    elif isinstance(options, dict) and "A" in options:
        options, letters = list(options.values()), list(options)
    if not isinstance(options, list) or len(options) < 2 or not all(isinstance(one, str) for one in options):
        return None
    usual = list(ascii_uppercase[: len(options)])
    if letters is None and answer in usual and answer not in options and not _LETTERED.match(options[0]):
        letters = usual
    if isinstance(letters, list) and len(letters) == len(options):
        options = [f"{letter}. {option}" for letter, option in zip(letters, options, strict=True)]
    return "\n".join(options)


def is_for_verifier(name: str, *, is_prompt: bool) -> bool:
    """`is_prompt` says that the record has no answer to learn."""
    if name in _FOR_VERIFIERS:
        return True
    return is_prompt and bool(_FOR_REWARDS.fullmatch(name[:80])) and not _OF_A_PERSON.fullmatch(name[:80])


def problem_text(fields: dict[str, Any], text: str | None, spoken_for: Container[str]) -> str | None:
    """A problem, its solution and its answer as paragraphs. `text` is what the record's text field holds, if any."""
    folded = {fold(key): value for key, value in fields.items()}
    named = {name: value for name, value in folded.items() if _is_text(value)}

    def take(names: tuple[str, ...], *, unless_spoken_for: bool = False) -> str | None:
        name = next((name for name in map(fold, names) if name in named and named[name] != ""), None)
        if name is None or (unless_spoken_for and name in spoken_for):
            return None
        value = named.pop(name)
        return _BEFORE_WORDS.sub("", "\n".join(value) if isinstance(value, list) else as_text(value)).rstrip() or None

    solutions = solution_names(folded)
    has_answers = not folded.keys().isdisjoint((*RESPONSES, *solutions, *FINAL_ANSWERS, *TARGETS))
    question = take(QUESTIONS)
    contexts = [take((name,), unless_spoken_for=True) for name in CONTEXTS]
    options = [options_text(folded.get(name), folded.get("answer")) for name in OPTIONS if name not in spoken_for]
    worked = [take(names, unless_spoken_for=True) for names in (RATIONALES, solutions, RESPONSES)]
    if not (any(worked) if text else question and has_answers):
        return None
    if text:
        question, *worked = (part if part and part not in text else None for part in (question, *worked))
    answer = take((*FINAL_ANSWERS, *TARGETS))
    if answer and (any(worked) or text or any(options)):
        last = next(filter(None, reversed([text, *worked])), "")
        answer = None if f"\\boxed{{{answer}}}" in last or answer == last else f"Answer: {answer}"
    if text and not any(worked):
        return None
    return "\n\n".join(filter(None, [question, *contexts, text, *options, *worked, answer]))


def _is_text(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str | bytes | int | float | Decimal)
