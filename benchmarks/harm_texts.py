"""Real text of each kind that people train on, and real junk. It is the public data, and files of Debian's packages."""

import gzip
import hashlib
import json
import re
import subprocess
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice

from benchmarks.data import ROOT, WORK, not_at_toy_size, public_data, records

FEWEST_WORDS, LONGEST, MOST_OF_A_KIND = 60, 400_000, 600
CODE = {
    "c": ("libc6-dev", "*.h"),
    "cpp": ("libstdc++-12-dev", "*.tcc"),
    "go": ("golang-1.19-src", "*.go"),
    "java": ("openjdk-17-source", "*.java"),
    "javascript": ("node-lodash", "*.js"),
    "lua": ("lua-penlight", "*.lua"),
    "perl": ("perl-modules-5.36", "*.pm"),
    "php": ("php-twig", "*.php"),
    "python": ("libpython3.11-stdlib", "*.py"),
    "ruby": ("libruby3.1", "*.rb"),
    "rust": ("rust-src", "*.rs"),
    "shell": ("bash-completion", "completions/*"),
    "sql": ("postgresql-15", "*.sql"),
    "tcl": ("tcllib", "*.tcl"),
}
Texts = Callable[[], Iterator[str]]


def files(package: str, pattern: str) -> Iterator[str]:
    """The package is downloaded and unpacked once, and not installed."""
    not_at_toy_size("Debian's packages")
    folder = WORK / "packages" / package
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        subprocess.run(["dpkg", "-x", next(folder.glob("*.deb")), folder], check=True)
        for archive in (path for path in folder.rglob("src.zip") if not path.is_symlink()):
            zipfile.ZipFile(archive).extractall(archive.parent)
    for path in sorted(folder.rglob(pattern)):
        if path.is_file() and not path.is_symlink():
            data = path.read_bytes()
            yield (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="replace")


def _pages(*types: str) -> Iterator[str]:
    return (one["main_content"] for one in records("web-pages/ground-truth.jsonl.gz") if one["page_type"] in types)


def _news() -> dict[str, str]:
    [path] = public_data("web-html").glob("ground*")
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return {name: one["articleBody"] for name, one in json.loads(data).items()}


def _articles() -> Iterator[str]:
    yield from (*_news().values(), *_pages("article"))
    yield from (one["text"] for one in records("web-text/wikitext2.jsonl.gz"))


def _with_menus() -> Iterator[str]:
    """All the visible text of articles' pages."""
    types = {f"wcxb_dev/{one['id']}": one["page_type"] for one in records("web-pages/ground-truth.jsonl.gz")}
    types |= {f"scrapinghub/{name}": "article" for name in _news()}
    return (page["text"] for page in records("web-text") if types.get(page["id"]) == "article")


def _forums() -> Iterator[str]:
    """Threads, and their parts of about 300 words."""
    for text in _pages("forum"):
        yield text
        yield from re.findall(r"(?s)(?:\S+\s+){300}.*?\n\n", text)[:8]


def _conversations() -> Iterator[str]:
    """As plain text, which is how they come in a crawl."""
    for name, field in (
        ("dpo_en_demo", "conversations"),
        ("kto_en_demo", "messages"),
        ("glaive_toolcall_en_demo", "conversations"),
    ):
        for one in json.loads(gzip.decompress(public_data(f"chat/{name}.json.gz").read_bytes())):
            turns = [*one[field], *([one["chosen"]] if "chosen" in one else [])]
            yield "\n\n".join(f"{t.get('role') or t['from']}: {t.get('content') or t.get('value')}" for t in turns)


def _handbook() -> Iterator[str]:
    from resiliparse.extract.html2text import extract_plain_text

    return (extract_plain_text(page, main_content=True) for page in files("debian-handbook", "sect.*.html"))


def _parts(texts: Iterator[str], heading: str) -> Iterator[str]:
    return (part for text in texts for part in re.split(f"(?m)^(?={heading})", text))


def _menus() -> Iterator[str]:
    """A page without its main text, and without its other lines of 25 words or more, such as readers' comments."""
    main = {f"scrapinghub/{name}": text for name, text in _news().items()}
    main |= {f"wcxb_dev/{one['id']}": one["main_content"] for one in records("web-pages/ground-truth.jsonl.gz")}
    for page in (page for page in records("web-text") if page["id"] in main):
        own = " ".join(main[page["id"]].split())
        lines = (line for line in page["text"].splitlines() if " ".join(line.split()) not in own)
        yield "\n".join(line for line in lines if len(line.split()) < 25)


def _written(*kinds: str) -> Iterator[str]:
    lines = (line for path in sorted(ROOT.glob("benchmarks/junk/*.jsonl")) for line in path.read_bytes().splitlines())
    return (one["text"] for one in map(json.loads, lines) if one["kind"] in kinds)


PUBLIC: dict[str, Texts] = {
    "articles": _articles,
    "articles with their pages' menus": _with_menus,
    "forums": _forums,
    "manuals: web pages": lambda: _pages("documentation"),
    "maths in LaTeX: competitions": lambda: (f"{one['problem']}\n\n{one['solution']}" for one in records("maths")),
    "maths in plain text: GSM8K": lambda: (
        f"{one['question']}\n{one['answer']}" for one in records("evals/gsm8k.jsonl")
    ),
    "code: HumanEval": lambda: (
        one["prompt"] + one["canonical_solution"] for one in records("evals/humaneval.jsonl.gz")
    ),
    "conversations": _conversations,
    "languages: 500 translations": lambda: (one["text"] for one in records("languages")),
    "junk: menus of pages": _menus,
    "junk: model-written menus, spam, gibberish": lambda: _written("menu", "spam", "gibberish"),
}
PACKAGED: dict[str, Texts] = {
    "manuals: Python": lambda: files("python3.11-doc", "*.rst.txt"),
    "manuals: Git": lambda: files("git-doc", "git*.txt"),
    "manuals: Linux": lambda: files("linux-doc-6.1", "*.rst.txt"),
    "maths in LaTeX: PARI": lambda: _parts(files("pari-doc", "users*.tex*"), r"\\subsec"),
    "maths in plain text: Maxima": lambda: _parts(files("maxima-doc", "maxima.info-*"), " -- Function"),
    "languages: Debian's handbook, in 26": _handbook,
    **{f"code: {name}": (lambda place=place: files(*place)) for name, place in CODE.items()},  # type: ignore[misc]
}


def count_words(text: str) -> int:
    """In scripts without spaces, two characters count as one."""
    return len(text.split()) + len(re.findall("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]", text)) // 2


def half(texts: Texts, *, tuning: bool, most: int = MOST_OF_A_KIND // 2) -> list[str]:
    """The rules were tuned on one half, and the figures are of the other. A hash decides."""
    by_hash = {hashlib.sha256(text.encode()).digest(): text for text in texts() if len(text) <= LONGEST}
    own = (by_hash[key] for key in sorted(by_hash) if key[-1] % 2 == tuning)
    return list(islice((text for text in own if count_words(text) >= FEWEST_WORDS), most))
