"""Lakes with sources that are made from a version."""

from tests.support.lakes import articles

STAGES = """
from pathlib import Path

from lake_core.plugins import stage


def note(calls, text):
    if calls:
        with Path(calls).open("a") as file:
            print(len(text), file=file)


@stage
def paragraphs(document):
    return [{"text": text} for text in document.text.split("\\n\\n")]


@stage
def backwards(document):
    return {"text": " ".join(reversed(document.text.split()))}


@stage
def quiz(document):
    question, _, answer = document.text.partition("\\n\\n")
    return [{"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}]


@stage(group_by="repository", columns={"paths": list[str]})
def join_files(documents):
    return {"text": "\\n\\n".join(one.text for one in documents), "paths": [one.source_id for one in documents]}


@stage(cache=True, columns={"words": int})
def count(document, *, calls=""):
    note(calls, document.text)
    return {"words": len(document.text.split())}
"""


def pages(count, seed=0, repositories=4):
    return [
        {"id": f"p{seed}-{n}", "url": f"https://site{n % 13}.com/{seed}/{n}", "text": text}
        | {"repository": f"r{n % repositories}"}
        for n, text in enumerate(articles(count, seed))
    ]


def with_derived(box, made, out=None, pages=None, **web):
    """`web` has the source `pages`, and `out` has the source `made`, which reads `web`."""
    (box.folder / "mine.py").write_text(STAGES)
    sources = {"pages": {"extra_fields": ["repository"]} | (pages or {}), "made": {"from_dataset": "web"} | made}
    return box.configure(sources, {"web": {"sources": ["pages"]} | web, "out": {"sources": ["made"]} | (out or {})})


def build_both(box, engine=None):
    box.build("web", engine)
    return box.build("out", engine)


def generating(box, server, prompt="{{ text }}", source=None, **settings):
    (box.folder / "prompt.jinja").write_text(prompt)
    generate = {"endpoint": server.url, "model": "tiny", "prompt": "prompt.jinja"} | settings
    return with_derived(box, {"generate": generate} | (source or {}))


def rewritten(prompt):
    """A model's answer, which is like no other."""
    return " ".join(reversed(prompt.split()))
