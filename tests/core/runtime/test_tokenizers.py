"""`make install-all` keeps tokenizers 1.x in a folder of its own, since transformers needs 0.23."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from tests.core.stages.filters.samples import awkward_texts, real_texts
from tests.support import ROOT, missing

SCRIPT = """
import json, sys, tokenizers
from lake_core.runtime.tokenizers import Encoder
encoder, texts = Encoder(open(sys.argv[1]).read()), json.load(sys.stdin)
ids, lengths = encoder.encode_all(texts)
facts = [encoder.vocabulary_size(), sorted(encoder.added_tokens().items()), encoder.encode("a b", framed=True)]
with_controls = encoder.encode_all(texts[:2], controls=True)[0].tolist()
facts += [with_controls, encoder.decode(with_controls)]
json.dump([tokenizers.__version__[0], lengths.tolist(), ids.tolist(), facts], sys.stdout)
"""


@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-t5/t5-small",
        "google-bert/bert-base-uncased",
    ],
)
def test_both_releases_give_the_same_ids(name):
    other = Path(sys.prefix, "tokenizers-1")
    if not other.is_dir():
        missing("only one release of tokenizers is installed: run `make install-all`")
    texts = ["", "<|endoftext|> </s> [SEP] <|im_start|>", *awkward_texts(200), *(t[:2000] for t in real_texts())]
    command = [sys.executable, "-c", SCRIPT, hf_hub_download(name, "tokenizer.json")]

    def results(*paths):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, *paths)))}
        return json.loads(subprocess.check_output(command, input=json.dumps(texts).encode(), env=environment))

    old, new = results(), results(other)
    assert (old[0], new[0]) == ("0", "1")
    assert old[1:] == new[1:]
