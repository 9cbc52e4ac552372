"""What the kernels compute, in plain Python."""

import math
import re
import string
from collections import Counter

import regex

from lake_core.stages.filters import excerpts

ALPHANUMERIC = r"[\p{L}\p{M}\p{N}]"
UNSPACED = regex.compile(
    r"[ー\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Javanese}"
    r"\p{Balinese}\p{Tai_Tham}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Viet}]"
)
TOKEN = regex.compile(rf"{ALPHANUMERIC}(?:.*{ALPHANUMERIC})?|.", regex.DOTALL)
PUNCTUATION = regex.compile(r"[\p{P}\p{Cc}]")
POLICIES = ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies")


def share(part, whole):
    return part / whole if whole else math.nan


def words(text):
    tokens = [token for piece in text.split() for token in TOKEN.findall(piece)]
    real = [
        token for token in tokens if len(token) > 1 or not (PUNCTUATION.match(token) or token in string.punctuation)
    ]
    found = {
        "tokens": len(tokens),
        "words": len(real),
        "length": len(real) + sum(len(UNSPACED.findall(token[1:])) for token in real),
        "word_length": share(sum(map(len, real)), len(real)),
        "letter_tokens": share(sum(bool(regex.search(r"\p{L}", token)) for token in tokens), len(tokens)),
        "letters": share(len(regex.findall(r"[\p{L}\p{M}]", text)), sum(map(len, tokens))),
        "hashes": share(text.count("#"), len(tokens)),
        "ellipses": share(text.count("...") + text.count("…"), len(tokens)),
        "stop_words": len(set(tokens) & {"the", "be", "to", "of", "and", "that", "have", "with"}),
    }
    for n in range(2, 11):
        grams = [tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)]
        if n <= 4:
            size = sum(len(" ".join(gram)) * count for gram, count in Counter(grams).most_common(1) if count > 1)
            found[f"top_{n}_gram"] = share(size, len(text))
            continue
        seen, size, at = set(), 0, 0
        while at < len(grams):
            if grams[at] in seen:
                size += len("".join(grams[at]))
                at += n
            else:
                seen.add(grams[at])
                at += 1
        found[f"repeated_{n}_grams"] = share(size, len(text))
    return found


def repeats(items):
    return list((Counter(items) - Counter(set(items))).elements())


def lines(text, short_line_length=30):
    every = text.splitlines()
    breaks = len((text + ".").splitlines()) - 1
    filled = [line for line in every if line.strip()]
    not_empty = [line for line in every if line]
    paragraphs = [part for part in re.split("\n\n+", "\n".join(every).strip("\n")) if part]
    characters = sum(map(len, every))
    ended = [line for line in filled if regex.match(r"\p{Sentence_Terminal}", line.rstrip()[-1])]
    return {
        "filled_lines": len(filled),
        "line_breaks": breaks,
        "bullet_lines": share(sum(line.lstrip()[0] in "-•‣⁃◦●▪" for line in filled), len(every)),
        "ellipsis_lines": share(sum(line.rstrip().endswith(("...", "…")) for line in filled), len(every)),
        "punctuated_lines": share(len(ended), len(filled)),
        "short_lines": share(sum(len(line) <= short_line_length for line in filled), len(filled)),
        "longest_line": max(map(len, every), default=0),
        "mean_line": share(characters, len(every)),
        "repeated_lines": share(len(repeats(not_empty)), len(not_empty)),
        "repeated_line_characters": share(sum(map(len, repeats(not_empty))), characters + breaks),
        "repeated_line_content": share(sum(map(len, repeats(not_empty))), characters),
        "repeated_paragraphs": share(len(repeats(paragraphs)), len(paragraphs)),
        "repeated_paragraph_characters": share(sum(map(len, repeats(paragraphs))), characters + breaks),
    }


def c4(text, min_words=3, max_word_length=1000):
    """The edited text, and its measures."""
    kept, found = [], dict.fromkeys(("lorem_ipsum", "curly_bracket", "sentences", "removed_lines"), 0)
    for line in filter(str.strip, text.splitlines()):
        pieces = line.split()
        if len(pieces) < min_words or max(map(len, pieces)) > max_word_length:
            found["removed_lines"] += 1
            continue
        line = regex.sub(r"\[(\p{N}*|edit|citation needed)\]", "", line).strip()
        lower = line.encode().lower().decode()
        found["lorem_ipsum"] += "lorem ipsum" in lower
        found["curly_bracket"] += "{" in line and "javascript" not in lower
        if any(phrase in lower for phrase in ("javascript", *POLICIES)):
            found["removed_lines"] += 1
        elif line:
            kept.append(line)
            found["sentences"] += 1 + len(re.findall(r"[.!?]\s", line))
    return "\n".join(kept), found


def code(text):
    return {
        "alphanumerics": share(len(regex.findall(ALPHANUMERIC, text)), len("".join(text.split()))),
        "encoded_data": share(sum(map(len, re.findall("[A-Za-z0-9+/]{60,}", text))), len(text)),
    }


def excerpt(text):
    data, size = text.encode(), excerpts.WINDOW_BYTES
    if len(data) <= excerpts.WINDOWS * size:
        return text

    def edge(at):
        if at == len(data):
            return at
        spaces = [place for place in range(max(at - excerpts.REACH, 0) + 1, at + 1) if data[place] <= 0x20]
        return spaces[-1] if spaces else len(data[:at].decode(errors="ignore").encode())

    starts = [(len(data) - size) * window // (excerpts.WINDOWS - 1) for window in range(excerpts.WINDOWS)]
    return "".join(data[edge(start) : edge(start + size)].decode() + " " for start in starts)
