"""Running commands: in this process, or in children that meet a fault or run side by side."""

import json
import os
import signal
import tempfile
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

from lake_core.base.tasks import InlineEngine
from lake_core.pipeline.publication import publish_version
from lake_format.errors import LakeError
from tests.support.erasing import SHAPE, train
from tests.support.faults import Injector
from tests.support.lakes import Result, Sandbox, curate_all

KILLED, CRASHED = -signal.SIGKILL, 99
_SECONDS = 300


@dataclass
class Command:
    arguments: tuple
    through_dagster: bool = False
    fault: Injector | None = None
    on_ray: bool = False
    box: Sandbox | None = None  # the checkout that runs it, if not the first

    def __str__(self):
        fault = f" [{type(self.fault).__name__}: {self.fault.kind} at {self.fault.at}]" if self.fault else ""
        words = [f"{self.box.folder.name}:", *self.arguments] if self.box else self.arguments
        return " ".join(map(str, words)) + " [Dagster]" * self.through_dagster + " [Ray]" * self.on_ray + fault


class _Direct:
    """What Dagster's runs do to the lake, without the second that each of them costs."""

    def __init__(self, build):
        self._build = build

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def check(self, dataset):
        self._build.dataset(dataset)

    def curate(self, source):
        self._build.land(source)
        curate_all(self._build, source)

    def publish(self, name):
        publish_version(self._build, name)

    def erase(self, _):
        self._build.finish_erasures()


@contextmanager
def shortcuts(command):
    """Off Ray, tasks run in the command's own process, where the faults reach them too."""
    with ExitStack() as stack:
        for engine in () if command.on_ray else ("ProcessPool", "RayEngine"):
            stack.enter_context(mock.patch(f"lake_core.engine.choice.{engine}", lambda *_: InlineEngine()))
        if not command.through_dagster:
            stack.enter_context(mock.patch("lake_app.runs.Runs", _Direct))
        yield


def _run(box, command):
    with shortcuts(command):
        if command.arguments[0] != "train":
            return box.cli(*command.arguments)
        try:
            # A job waits out an outage for ten minutes, and a full disk stays full.
            with (
                mock.patch("lake_reader.runs.TIMEOUT", 1),
                mock.patch.dict(SHAPE, timeout=10),
                warnings.catch_warnings(),
            ):
                warnings.filterwarnings("ignore", "The record of the run")  # the tests make errors of warnings
                train(box, *command.arguments[1:])
        except LakeError as error:
            return Result(1, "", str(error))
        return Result(0, "", "")


def run_together(box, commands, *, apart=False):
    """Each one's result, and whether its fault was reached. With `apart`, none runs in this process."""
    if len(commands) == 1 and not (commands[0].fault or apart):
        return [(_run(commands[0].box or box, commands[0]), False)]
    return start_together([(command.box or box, command) for command in commands])


def start_together(pairs):
    """Each command in a child of its own, in the checkout that it comes with."""
    with ExitStack() as stack:
        answers = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in pairs]
        children = [_start(*pair, answer) for pair, answer in zip(pairs, answers, strict=True)]
        return [_outcome(child, answer) for child, answer in zip(children, answers, strict=True)]


def _start(box, command, answer):
    if child := os.fork():
        return child
    try:
        signal.alarm(_SECONDS)
        if command.fault:
            command.fault.install()
        try:
            result = _run(box, command)
        except BaseException:
            result = Result(CRASHED, "", traceback.format_exc())
        json.dump([vars(result), bool(command.fault and command.fault.is_reached)], answer)
        answer.flush()
    finally:
        os._exit(0)


def _outcome(child, answer):
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        return Result(status, "", f"It ended with {signal.Signals(-status).name}."), status == KILLED
    answer.seek(0)
    result, reached = json.load(answer)
    return Result(**result), reached
