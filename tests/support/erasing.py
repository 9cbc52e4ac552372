"""Erasing through the core alone, which is far quicker than through Dagster."""

from lake_core.audit.reproduce import reproduce
from lake_core.audit.verify import verify
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.decisions import request_erasure
from lake_core.erasure.held import all_held
from lake_core.erasure.journal import read_receipt
from lake_core.erasure.selectors import Choices, Selector
from lake_core.erasure.steps import carry_out, submit
from lake_reader import training_run

MARKER = "Zyxquorble"
SHAPE = {"seq_len": 64, "global_batch": 4, "seed": 0}


def record(box, choices=None, **selectors):
    wanted = [Selector.of(*pair) for pair in selectors.items()]
    return submit(box.lake, InlineEngine(), wanted, "asked for", choices or Choices())


def erase(box, choices=None, **selectors):
    """The receipt."""
    carry_out(box.lake, InlineEngine())
    resolution = record(box, choices, **selectors)
    carry_out(box.lake, InlineEngine())
    return read_receipt(box.lake.history, resolution.request.id)


def erase_held(box):
    """Returns their names."""
    held = all_held(box.lake.history)
    request_erasure(box.lake, InlineEngine(), held, "decided")
    carry_out(box.lake, InlineEngine())
    return [one.name for one in held]


def train(box, ref, model):
    with training_run(f"run-{model}", lake=box.folder) as run:
        version = run.open(ref)
        if version.manifest.modality == "image":
            next(version.images(global_batch=1, decode=False, timeout=SHAPE.get("timeout", 600)))
        elif version.manifest.tokenizer is None:
            next(iter(version.documents()))
        else:
            next(version.tokens(**SHAPE))
        run.log_model(model, step=1)


def problems(box, ref):
    return verify(box.lake, InlineEngine(), ref)[1]


def reproduced(box, ref):
    [result] = reproduce(box.lake, InlineEngine(), ref)
    return result


def stored(box, *zones):
    """The bytes of every file in these zones."""
    paths = (path for zone in zones for path in (box.folder / zone).rglob("*") if path.is_file())
    return {str(path.relative_to(box.folder)): path.read_bytes() for path in paths}


def erase_by_command(box, *arguments):
    """The receipt. It passes the preview's count, as a person would for a large share of the lake."""
    count = box.cli("erase", *arguments, "--json", "--workers", 1).json["documents"]
    return box.cli("erase", *arguments, "--expect", count, "--reason", "asked", "--yes", "--json", "--workers", 1).json
