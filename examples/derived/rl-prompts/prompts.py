"""The stage of the recipe for RL prompts."""

from typing import Any

from lake_core.plugins import stage


@stage
def as_prompts(document: Any) -> Any:
    """A prompt for each question, with its answer for the reward function."""
    if len(document.questions) != len(document.answers):
        return {"drop": "unpaired"}
    return [
        {"messages": [{"role": "user", "content": question}], "metadata": {"answer": answer}}
        for question, answer in zip(document.questions, document.answers, strict=True)
    ]
