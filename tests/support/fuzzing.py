"""Seeded mutations of sample inputs, given to our own parsers under a cap on memory and time.

A parser may refuse an input in the way that it declares. Any other exception, a crash, or passing a cap is a failure.
"""

import io
import json
import os
import random
import re
import resource
import signal
import tempfile
import traceback
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pyarrow as pa

from lake_core.landing.cards import read_card
from lake_core.settings.load import load_settings
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.dedup.minhash import shingle_sets
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.search_text import searchable
from lake_core.stages.extract.site_policies import parse_policy
from lake_core.stages.filters import c4, language_model, lines, words
from lake_core.stages.filters.characters import Texts
from lake_core.stages.images import metadata, metadata_removal
from lake_core.stages.opt_outs import policies
from lake_core.stages.privacy.redaction import Redactor
from lake_format.errors import LakeError
from tests.core.stages.extract import samples, test_damage, test_papers
from tests.support import ROOT

SECONDS, MEMORY, LARGEST = 15, 1 << 30, 300_000  # of CPU for an input, more than at the start, and of an input
_TELLING = [
    b"\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\n",
    b"\r\n\r\n",
    b'"',
    b"\\",
    b"\\ud800",
    b"\xed\xa0\x80",
]
_TELLING += [b"<", b">", b"[", b"{", b"}", b",", b"&", b"%", b"*", b"null", b"[]", b"{}", b"true", b" "]
_NUMBERS = [b"0", b"-1", b"65536", b"2147483648", b"9" * 20, b"9" * 5000, b"1e999", b"", "²".encode()]

_PARTS = (
    '<ol start="2"><li><b>One</b><ul><li>Two<sup>2</sup></li></ul></li></ol><meta name="robots" content="noai">'
    '<blockquote><pre><code class="language-py">if a:\n  b()</code></pre></blockquote><a href="/x">More &amp; more</a>'
    '<table><tr><th colspan="2">A</th></tr><tr><td rowspan="2">1</td><td>2</td></tr></table>'
    "<math><mfrac><msup><mi>x</mi><mn>2</mn></msup><msqrt><mi>y</mi></msqrt></mfrac>"
    '<mtable><mtr><mtd>1</mtd></mtr></mtable></math><script type="math/tex">a^2</script>'
)
PAGE = samples.page("The kiln is hot.").replace("<p>", f"{_PARTS}<p>", 1)
CALL = {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
CHATS = [
    {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "tool_calls": [CALL]},
        ]
    },
    {
        "conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "<think>Hm</think>Yes"}],
        "tools": "[]",
    },
    {"prompt": "Hi", "chosen": "Yes", "rejected": "No"},
    {"chosen": "\n\nHuman: Hi\n\nAssistant: Yes", "rejected": "\n\nHuman: Hi\n\nAssistant: No"},
    {"instruction": "Add", "input": "1 and 2", "output": "3", "history": [["Hi", "Yes"]], "label": True},
]
PERSONAL = (
    "Write to ann at example dot org, or call +44 20 7946 0958.\n"
    '{"api_key": "a8Fk29dLq0Zx71Mb", "n": 4111111111111111}\n'
    "https://u:hunter22@h.example/?q=ann%40example.org 93.184.216.34 2606:2800:220:1::1 DE89 3704 0044 0532 0130 00\n"
    "CPF 529.982.247-25, SSN 536-90-4399. 电话 ５５５０１３２ … ```password = 'x9!kq2Lm'```\n"
    "curl -u ann:s3cr3t99 -----BEGIN PRIVATE KEY-----"
)
ROBOTS = "User-agent: *\nDisallow: /a*b$\nContent-Usage: /x*y train-ai=n\nContent-Signal: ai-train=no, search=yes\n"
CARD = "---\nlicense: [mit]\nconfigs:\n- config_name: a\n  data_files: [{split: train, path: 'data/*'}]\n---\n"


def _file(name, data, **settings):
    assert samples.read(name, data, **settings)
    searched(name, data)


def searched(name, data):
    """What an erasure reads of each record."""
    return [searchable(record).text for record in read_records(io.BytesIO(data), name)]


def _picture(kind, data):
    with suppress(*metadata_removal.MALFORMED):
        metadata_removal.STRIPPERS[kind](data, 6)
    metadata.metadata_texts(data)


def _screen(data):
    Redactor(PiiSettings(), None).redact_text(pa.array([data.decode(errors="replace")]), prose=True)


def _measure(data):
    array = pa.array([data.decode(errors="replace")])
    language_model.identify(array)
    shingle_sets(array)
    words.measure_words(Texts.of(array))
    lines.measure_lines(Texts.of(array), 30)
    c4.edit_lines(Texts.of(array), 3, 1000)


def _policy(kind, make, data):
    if groups := parse_policy(kind, data.decode(errors="replace")):
        make(groups).signals(policies.Path("https://a.example/xaay?b"))


def _settings(data):
    with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(LakeError):
        file.write(data)
        load_settings(Path(file.name))


def _card(data):
    with suppress(LakeError):
        read_card(data, surely=True, beside_code=False)


def targets():
    """By name: a sample, and the function that parses it."""
    files = (
        test_damage.FILES | {name: data for name, (data, _) in test_papers.FILES.items()} | {"b.html": PAGE.encode()}
    )
    example = re.search("```yaml\n(.*?)```", (ROOT / "docs/settings.md").read_text(), re.DOTALL)[1]
    return {
        **{name: (data, partial(_file, name)) for name, data in files.items()},
        **{kind: (samples.picture(kind), partial(_picture, kind)) for kind in ("JPEG", "PNG", "WEBP", "GIF")},
        **{
            f"chat {number}": (json.dumps(chat).encode(), partial(_file, "a.jsonl", kind="chat"))
            for number, chat in enumerate(CHATS)
        },
        "screening": (PERSONAL.encode(), _screen),
        "kernels": (PERSONAL.encode(), _measure),
        "robots.txt": (ROBOTS.encode(), partial(_policy, "robots_txt", partial(policies.Robots, crawlers=["CCBot"]))),
        "tdmrep.json": (
            b'[{"location": "/x*y$", "tdm-reservation": 1}]',
            partial(_policy, "tdmrep_json", policies.TdmRep),
        ),
        "lake.yaml": (example.encode(), _settings),
        "dataset card": (CARD.encode(), _card),
    }


def mutated(data, dice):
    """Within one member of a zip file, most of the time, or else its checksum would be all that is tried."""
    if data.startswith(b"PK") and dice.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = dice.choice(list(members))
        return samples.zipped(members | {name: mutated(members[name], dice)})
    for _ in range(dice.randint(1, 3)):
        data = _changed(data, dice)[:LARGEST]
    return data


def _changed(data, dice):
    start = dice.randint(0, len(data))
    end = start + dice.choice([0, 1, 1, 2, 4, 12, 40])
    way = dice.randrange(7)
    if way < 2 and (found := list(re.finditer(rb"\d+" if way else rb'"[^"]*"|<[^>]*>|\w+', data[:5000]))):
        start, end = dice.choice(found).span()
        new = dice.choice(_NUMBERS if way else [*_TELLING, data[start:end] * dice.choice([2, 300, 20_000])])
    elif way == 2:
        new = data[start:end] * dice.choice([2, 300, 20_000])
    elif way == 3:
        new = dice.choice(_TELLING) * dice.choice([1, 1, 2000, 100_000])
    elif way == 4:
        new = data[(other := dice.randint(0, len(data))) : other + dice.randint(0, 60)]
    else:
        new = dice.randbytes(end - start if way == 5 else 0)
    return data[:start] + new + data[end:]


def failures(sample, parse, seeds):
    """Each failing seed, with what went wrong. A child does the parsing, and another goes on where one died."""
    parse(sample)  # loads and compiles what it needs
    left = list(seeds)
    while left:
        with tempfile.TemporaryFile("w+", buffering=1) as log:
            if not (child := os.fork()):
                _try_each(sample, parse, left, log)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            log.seek(0)
            answers = [json.loads(line) for line in log]
        if status:
            answers.append(f"over {SECONDS} s" if status == -signal.SIGPROF else f"it died with status {status}")
        yield from ((seed, problem) for seed, problem in zip(left, answers, strict=False) if problem)
        left = left[len(answers) :]


def _try_each(sample, parse, seeds, log):
    status = 1
    try:
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + MEMORY,) * 2)
        for seed in seeds:
            data, problem = mutated(sample, random.Random(seed)), None
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            try:
                parse(data)
            except Exception:
                problem = traceback.format_exc(-2)[-700:]
            print(json.dumps(problem), file=log)
        status = 0
    finally:
        os._exit(status)
