"""A callback for transformers' Trainer, and for TRL's trainers."""

import os
from typing import Any

from lake_format.errors import MissingExtraError, UsageError
from lake_format.run_report import check_name_of
from lake_reader.runs import TrainingRun
from lake_reader.torch import RowDataset, TokenDataset, keep_documents_apart

try:
    from transformers import TrainerCallback
except ModuleNotFoundError as error:
    raise MissingExtraError.of_package("transformers", "lake_reader.transformers") from error

__all__ = ["LakeCallback"]

_SAVED = "lake_stream"  # in a checkpoint's trainer_state.json: the stream's state at the Trainer's step 0
_LOGGED = "lake_model"  # there too: the name that the checkpoint is on record under


class LakeCallback(TrainerCallback):
    """Records the Trainer's arguments in `run`, and each checkpoint and the end result as the model `name`.

    `data` is the training dataset. With a RowDataset or `row_dataset`, a resume goes straight to its step,
    and packed documents do not attend to each other.
    `parent` names the model that is being fine-tuned.
    """

    def __init__(self, run: TrainingRun, data: Any, name: str, *, parent: str | None = None) -> None:
        if isinstance(data, TokenDataset):
            raise UsageError("Trainer makes its own batches, and TokenDataset gives whole ones. Use RowDataset.")
        self._run, self._name, self._parent = run, check_name_of("name", name), parent
        self._rows = data if isinstance(data, RowDataset) else getattr(data, "_lake_rows", None)
        self._first = 0

    def on_init_end(self, args: Any, state: Any, control: Any, *, model: Any, **_: Any) -> None:
        if self._rows is not None:
            keep_documents_apart(model)
            args.ignore_data_skip = True  # or the Trainer would read its way to the step

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._rows is not None:
            self.on_init_end(args, state, control, **given)  # it may have been added later
            _check_batch(args, self._rows.global_batch)
            stream = self._rows._stream(self._rows._first)
            saved = state.stateful_callbacks.get(_SAVED) or stream.state_dict()
            self._first = saved["step"]
            stream.load_state_dict(saved | {"step": self._first + state.global_step})
            state.stateful_callbacks[_SAVED] = stream.state_dict() | {"step": self._first}
        # A resume under another name has still learned from all that the checkpoint did.
        earlier = state.stateful_callbacks.get(_LOGGED, {"name": self._name, "parent": None})
        self._parent = earlier["name"] if earlier["name"] != self._name else self._parent or earlier["parent"]
        state.stateful_callbacks[_LOGGED] = {"name": self._name, "parent": self._parent}
        if state.is_world_process_zero:
            self._run._launch(args.to_dict())

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._rows is not None:
            self._rows._go_to(self._first + state.global_step)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._log(state, os.path.join(args.output_dir, f"checkpoint-{state.global_step}"))

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        checkpoint = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
        self._log(state, checkpoint if os.path.isdir(checkpoint) else args.output_dir)

    def _log(self, state: Any, folder: str) -> None:
        if state.is_world_process_zero:
            logged = (entry.items() for entry in state.log_history)
            metrics = {name: value for entry in logged for name, value in entry if name.endswith("loss")}
            step, uri = self._first + state.global_step, os.path.abspath(folder)
            self._run.log_model(self._name, uri, step=step, metrics=metrics, parent=self._parent)


def _check_batch(args: Any, global_batch: int) -> None:
    processes = args.world_size // getattr(getattr(args, "parallelism_config", None), "non_data_parallel_size", 1)
    processes = 1 if args.accelerator_config.split_batches else processes
    if (taken := args.train_batch_size * args.gradient_accumulation_steps * processes) != global_batch:
        raise UsageError(
            f"A step of the Trainer takes {taken} rows ({args.train_batch_size} a batch x "
            f"{args.gradient_accumulation_steps} accumulated x {processes} processes), and `global_batch` is "
            f"{global_batch}. Change `per_device_train_batch_size` or `gradient_accumulation_steps` so that they agree."
        )
