"""Running ONNX models."""

from pathlib import Path
from typing import Any

import onnxruntime


def session_of(model: Path) -> Any:
    """On the one core that a worker has."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
