"""Telling experiment trackers what a training run reads.

A job that has not imported a tracker has no active run in it, so none is ever imported here.
"""

import sys
import warnings
from collections.abc import Mapping
from typing import Any


def _tag_mlflow(mlflow: Any, tags: Mapping[str, str]) -> None:
    if mlflow.active_run():
        mlflow.set_tags(dict(tags))


def _tag_wandb(wandb: Any, tags: Mapping[str, str]) -> None:
    # W&B writes its files to a folder named wandb, which imports as an empty package where W&B is not installed.
    if run := getattr(wandb, "run", None):
        # Its own tags hold 64 characters and have no names. The values grow as more versions are opened.
        run.config.update(dict(tags), allow_val_change=True)


_TRACKERS = {"mlflow": ("MLflow", _tag_mlflow), "wandb": ("W&B", _tag_wandb)}


def tag_active_runs(tags: Mapping[str, str]) -> None:
    """A tracker that fails stops neither the training nor the other trackers."""
    for module, (name, tag) in _TRACKERS.items():
        if tracker := sys.modules.get(module):
            try:
                tag(tracker, tags)
            except Exception as error:
                warnings.warn(f"The {name} run could not be tagged ({type(error).__name__}).", stacklevel=4)
