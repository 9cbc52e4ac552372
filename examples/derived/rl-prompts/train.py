"""`python train.py MODEL`, in the lake's folder: two steps of GRPO on the prompts."""

import sys
from typing import Any

from trl import GRPOConfig, GRPOTrainer

from lake_reader import training_run
from lake_reader.huggingface import conversation_dataset
from lake_reader.transformers import LakeCallback


def has_the_answer(completions: list[Any], answer: list[str], **_: Any) -> list[float]:
    return [float(due.lower() in turns[-1]["content"].lower()) for turns, due in zip(completions, answer, strict=True)]


with training_run("grpo") as run:
    prompts = conversation_dataset(run.open("prompts"), "prompts")
    config = GRPOConfig(
        "grpo", max_steps=2, per_device_train_batch_size=4, num_generations=2, max_completion_length=32, bf16=False
    )
    callbacks = [LakeCallback(run, prompts, "reasoner")]
    GRPOTrainer(sys.argv[1], has_the_answer, config, train_dataset=prompts, callbacks=callbacks).train()
