"""Benchmarks take hours, so nothing else would notice that one has stopped working."""

import importlib
import re
import subprocess
import sys

import pytest

from benchmarks import __main__ as listed
from benchmarks import exchange, runs, toy
from tests.support import ROOT, missing, need_module, public_data
from tests.support.minio import find_minio

# What each must print. Times mean nothing at this size, so these are outcomes, and signs that each part was reached.
PRINTED = {
    "fuzz": [r"^0 failures in 1 cases for each of \d\d+ samples"],
    "faults": [r"^all 3 left every version whole"],
    "soak": [r"^ +3  steps"],
    "limits": [r"^long.txt +built", r"^labels.csv +built"],
    "build": [r"(?s)1 KB\..*^ours .*FineWeb.*^ours .*WARC.*^ours +\d+ +[\d.]+%"],
    "commands": [r"^lake search .* imports", r"^After an install", r"^2 GB in one gzip file"],
    "kinds": [r"^prose +[\d.]+ +1.0 ", r"^minified +[\d.]+"],
    "scale": [r"^the demo", r"^1,200 short .* 1,000 documents", r"identical .* 1 documents", r"below .* 50 documents"],
    "growth": [r"^ratios: ", r"1,000 shards, to the first batch"],
    "paragraphs": [r"it equals the reference"],
    "preview": [r"(?s)^1 KB documents.*heuristics passes"],
    "derived": [r"^40 requests for 40 documents", r"^2 workers: 100 files in 4 documents", "shards are identical"],
    "search": [r"^ +1,000 +-?[\d.]+"],
    "passages": [r"^  20 words +3 of 3 found, 3 of them whole; 0 that"],
    "reader": [r"^8 ranks, 64 rows", r"^First batch, 100 shards"],
    "reader_s3": [r"^5% of requests fail"],
    "image_reader": [r"^images\(decode=False\) +\d"],
    "packing": [r"^conversations: \d+ rows, \d\d", r"^web text: \d+ rows, 9\d"],
    "accidents": [r"^disk: 1 accidents to \d\d+ kinds"],
    "catalog": [r"^lake search set-4 .* 1 versions", r"model-44 .* 2 models", r"code location .* \d+ assets"],
    "gpu": [
        r"^the classifier stage +\d",
        r"^the user's stage +\d",
        r"^waiting for data +\d",
        r"(?s)build.*reader.*^ +1 ",
    ],
    "rewriting": [r"^100 generated sums, 0 changed"],
    "dedup": [r"^planted edits: 20 texts; (\d+) of \1 pairs .* 0 with no kept twin"],
    "privacy": [r"^recall, EMAIL_ADDRESS \S+ +100.0%", r"^MB per CPU-second, final check"],
    "credentials": [r"^Secrets in \d+ kinds of source files", r"^br.cpf +10 of 10", r"^\d+ files: .* 0 no longer"],
    "decontamination": [r"^verbatim +1483 of 1483"],
    "filters": [r"^GSM8K, as chat +1319 of 1319", r"^classifier: from train-filter +\d+"],
    "extraction": [r"^web-html, F1 +0\.[89]", r"^1 KB text files +\d+"],
    "images": [r"^copies removed +3 of 3", r"2 before, 0 after"],
    "image_screening": [r"^faces that .* (\d+) of \1,", r"^covered: phone +1 of 1"],
    "image_erasure": [r"^resized and recompressed +3 +0 +0", r"^other photographs +0 +0 +6"],
    "erasure": [r"^0.85-1.00 +\d+ +(9\d|100)\.\d\d%"],
}


@pytest.fixture(scope="module")
def printed():
    """By benchmark."""
    need_module("ray")
    public_data("web-text")
    done = subprocess.run([sys.executable, "-m", "benchmarks.toy"], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    return dict(re.findall(r"^=== (\w+)\n(.*?)(?=^===|\Z)", done.stdout, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("name", toy.NAMES)
def test_it_runs_at_a_toy_size(printed, name):
    if name == "reader_s3" and not find_minio():
        missing("minio is not in .services/bin or on PATH")
    for pattern in ("^Finished in", *PRINTED[name]):
        assert re.search(pattern, printed[name], re.MULTILINE), printed[name]


def test_a_whole_command_is_measured():
    usage = runs.lake("--help")
    assert "lake demo" in usage.output and usage.cpu_seconds > 0 and usage.largest_process > 1e6


@pytest.mark.parametrize("name", [*listed.SPEED, *listed.ACCURACY])
def test_it_imports(name):
    need_module("ray")
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_the_planner_for_ten_billion_documents_runs_on_ten_million(capsys):
    exchange.planned(10**7)
    assert capsys.readouterr().out.count("ranged reads") == 2
