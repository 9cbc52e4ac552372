"""`lake preview` on 20 MB and on 2 GB, and its pass rates beside those of a build of the 2 GB."""

import json
from pathlib import Path
from statistics import median

from benchmarks.data import sized
from benchmarks.runs import lake, new_lake, pages


def landed(megabytes: int, **options: int) -> Path:
    folder = new_lake(f"preview-{megabytes}", {}, tokenizer="none")
    lake("--lake", folder, "ingest", "pages", *pages(megabytes, **options))
    return folder


def measure(name: str, **options: int) -> None:
    small, large = landed(20, **options), landed(2000, **options)
    seeds = range(sized(5, 1))
    runs = [[lake("--lake", one, "preview", "web", "--json", "--seed", n) for one in (small, large)] for n in seeds]
    quick, slow = (median(run.seconds for run in own) for own in zip(*runs, strict=True))
    print(f"{name}: median of five, {quick:.1f} s on 20 MB and {slow:.1f} s on 2 GB: {slow / quick:.2f} times")
    lake("--lake", large, "build")
    samples = [json.loads(run.output)["sources"][0] for _, run in runs]
    for stage in json.loads(lake("--lake", large, "show", "web", "--json").output)["stages"]:
        steps = [{step["stage"]: step for step in sample["funnel"]}.get(stage["name"]) for sample in samples]
        rates = [step["records_out"] / step["records_in"] if step else 1 for step in steps]
        if (built := stage["records_out"] / stage["records_in"]) < 1:
            print(f"  {stage['name']} passes {built:.1%}; in five samples {min(rates):.1%} to {max(rates):.1%}")


def main() -> None:
    measure("web pages")
    measure("1 KB documents", document_bytes=1000)


if __name__ == "__main__":
    main()
