"""An embedding model of a few kilobytes: the mean of a random vector for each letter."""

import string

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

_TOKENS, _SIZE = ["[UNK]", *string.printable], 16


def write_embedding_model(folder):
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    vectors = np.random.default_rng(0).normal(size=(len(_TOKENS), _SIZE)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["vectors", "input_ids"], ["states"])],
        "letters",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, None, _SIZE])],
        [numpy_helper.from_array(vectors, "vectors")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "onnx/model.onnx").write_bytes(model.SerializeToString())
    tokenizer = Tokenizer(models.WordLevel({token: id for id, token in enumerate(_TOKENS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
