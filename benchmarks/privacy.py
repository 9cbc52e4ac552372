"""Screening: what it finds, what it leaves alone, and how fast, beside Presidio as it ships."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable

import phonenumbers
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.data import WORK, not_at_toy_size, records, sized
from lake_core.base import pii
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.privacy import NameSettings, PiiSettings
from lake_core.stages.privacy import finder
from lake_core.stages.privacy.names import pin_name_model
from lake_core.stages.privacy.recognizers import emails, phones
from lake_core.stages.privacy.recognizers.presidio import recognizer
from lake_core.stages.privacy.stage import ScreeningStage, rescan
from lake_format.storage import LocalStore

TARGETS = {pii.EMAIL: 99, pii.IBAN: 99, pii.SSN: 99, pii.IP: 99, pii.CARD: 95, pii.PHONE: 80}
STAGE = ScreeningStage(PiiSettings())
Find = Callable[[str], list[pii.Finding]]


def ours(text: str) -> list[pii.Finding]:
    return finder.find_built_in(pa.array([text])).get(0, [])


def stock_presidio() -> Find:
    """Its six recognizers with no score threshold. Only the suffix list differs: it is not downloaded."""
    import tldextract

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    recognizers = [recognizer(f"{name}Recognizer") for name in ("Email", "CreditCard", "Iban", "Ip", "UsSsn", "Phone")]

    def find(text: str) -> list[pii.Finding]:
        results = [result for one in recognizers for result in one.analyze(text, list(TARGETS))]
        return pii.in_bytes(text, [pii.Finding(found.start, found.end, found.entity_type) for found in results])

    return find


def recall(find: Find) -> dict[str, tuple[int, int]]:
    """By kind, the labelled spans that one finding covers from end to end, and all of them."""
    found, total = Counter[str](), Counter[str]()
    for record in records("pii"):
        spans = [pii.Finding(span["start"], span["end"], span["kind"]) for span in record["spans"]]
        findings = find(record["text"])
        for start, end, kind in pii.in_bytes(record["text"], spans):
            total[kind] += 1
            found[kind] += any(finding.start <= start and end <= finding.end for finding in findings)
    return {kind: (found[kind], total[kind]) for kind in total}


def world_phones(find: Find) -> tuple[int, int]:
    """libphonenumber's examples for every region: alone with their country code, and in national form after "Tel:"."""
    found = []
    for region in sorted(phonenumbers.SUPPORTED_REGIONS)[: sized(None, 5)]:
        for line in (phonenumbers.PhoneNumberType.FIXED_LINE, phonenumbers.PhoneNumberType.MOBILE):
            if (number := phonenumbers.example_number_for_type(region, line)) is None:
                continue
            for before, form in (("See ", "INTERNATIONAL"), ("See ", "E164"), ("Tel: ", "NATIONAL")):
                written = phonenumbers.format_number(number, getattr(phonenumbers.PhoneNumberFormat, form))
                start, end = len(before), len(before) + len(written)
                found.append(any(one.start <= start and end <= one.end for one in find(f"{before}{written}, thanks")))
    return sum(found), len(found)


def changed_eval_items(find: Find) -> int:
    return sum(any(find(value) for value in item.values()) for item in records("evals")[: sized(None, 20)])


def lost_by_the_scan(texts: list[str]) -> tuple[int, int]:
    values = pa.array(texts)
    scanned, whole = finder.find_built_in(values), finder.find_built_in(values, finder.whole_texts)
    return sum(len(set(whole[row]) - set(scanned[row])) for row in whole), sum(len(set(one)) for one in whole.values())


def batches(pages: list[dict[str, str]]) -> list[pa.RecordBatch]:
    rows = [{**page, "source_id": page["id"], "metadata": json.dumps({"source": page["source"]})} for page in pages]
    return pa.Table.from_pylist(rows, pa.schema([(name, pa.string()) for name in STAGE.reads])).to_batches(250)


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def published(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = STAGE.judge(batch).columns
    merged = {name: pc.coalesce(columns.get(name, batch[name]), batch[name]) for name in STAGE.reads}
    return pa.RecordBatch.from_pydict({**merged, "id": columns["id"]})


def import_seconds(code: str) -> float:
    # Every worker pays for numba and Arrow in any case.
    shared = "import time, pydantic, pyarrow; from lake_core.stages.dedup import words; "
    shared += "words.word_hashes(pyarrow.array(['']))"
    timed = f"{shared}; t = time.process_time(); {code}; print(time.process_time() - t)"
    return float(subprocess.run([sys.executable, "-c", timed], check=True, capture_output=True).stdout)


def names() -> None:
    """Recall and speed with each engine's default model."""
    for engine in ("spacy", "transformers"):
        model = pin_name_model(NameSettings(engine=engine), Artifacts(LocalStore(WORK / "models"), WORK))
        model.find([])
        started = time.process_time()
        counts = recall(lambda text, model=model: model.find([text])[0])
        rate = sum(len(record["text"]) for record in records("pii")) / 1e3 / (time.process_time() - started)
        people, places = (found / total for found, total in (counts["PERSON"], counts["GPE"]))
        print(f"{model.settings.model:24} people {people:.1%}  places {places:.1%}  {rate:.1f} KB per CPU-second")


def main() -> None:
    pages = records("web-text")
    texts = [page["text"] for page in pages]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    raw = batches(pages)
    STAGE.warm_up()
    # The first pass also loads the suffix list and the numbering plans that it meets.
    first_pass = seconds(lambda: [STAGE.judge(batch) for batch in raw])
    emails.known_host.cache_clear()
    phones._likeness.cache_clear()
    screening = seconds(lambda: [STAGE.judge(batch) for batch in raw])
    screened = [published(batch) for batch in raw]
    rescanning = seconds(lambda: [rescan(STAGE, batch) for batch in screened])
    stock = stock_presidio()
    sample = random.Random(0).sample(texts, sized(40, 1))
    stock_rate = sum(len(text.encode()) for text in sample) / 1e6 / seconds(lambda: [stock(text) for text in sample])

    print(f"{'':36}{'lake':>12}{'Presidio':>12}  target")
    mine, theirs = recall(ours), recall(stock)
    for kind, target in TARGETS.items():
        shares = "".join(f"{found / total:12.1%}" for found, total in (mine[kind], theirs[kind]))
        print(f"{f'recall, {kind} ({mine[kind][1]})':36}{shares}  {target}%")
    (found, total), (stock_found, _) = world_phones(ours), world_phones(stock)
    print(f"{f'recall, phones of the world ({total})':36}{found / total:12.1%}{stock_found / total:12.1%}")
    print(f"{'eval items changed':36}{changed_eval_items(ours):12}{changed_eval_items(stock):12}  at most 2")
    lost, total = lost_by_the_scan(texts)
    print(f"{f'lost by the scan, of {total}':36}{lost:12}{'':12}  0")
    print(f"{'MB per CPU-second':36}{megabytes / screening:12.1f}{stock_rate:12.2f}")
    print(f"{'MB per CPU-second, final check':36}{megabytes / rescanning:12.1f}")
    start = import_seconds("from lake_core.stages.privacy import finder; finder.compile_scan()")
    start += max(0, first_pass - screening)
    not_at_toy_size("the start-up of Presidio")
    print(f"{'start-up, CPU-seconds':36}{start:12.2f}{import_seconds('import presidio_analyzer'):12.2f}")


if __name__ == "__main__":
    names() if "--names" in sys.argv else main()
