"""`make bench`: every benchmark in turn, or those that are named."""

import subprocess
import sys

SPEED = (
    "build",
    "commands",
    "kinds",
    "agreement",
    "scale",
    "growth",
    "exchange",
    "paragraphs",
    "preview",
    "derived",
    "search",
    "passages",
    "reader",
    "reader_s3",
    "image_reader",
    "packing",
    "faults",
    "accidents",
    "soak",
    "fuzz",
    "limits",
    "catalog",
    "gpu",
)
ACCURACY = (
    "harm",
    "rewriting",
    "dedup",
    "privacy",
    "credentials",
    "decontamination",
    "paraphrases",
    "semantic_dedup",
    "filters",
    "extraction",
    "images",
    "image_screening",
    "image_erasure",
    "erasure",
)


def main(names: list[str]) -> int:
    failed = []
    for name in names or (*SPEED, *ACCURACY):
        print(f"\n=== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        print(f"\nThese did not finish: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
