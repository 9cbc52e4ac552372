"""Plain Python references for dedup."""

import unicodedata
from collections import defaultdict

from lake_core.stages.dedup.words import UNSPACED_SCRIPTS


def reference_words(text):
    words, current = [], ""
    for character in unicodedata.normalize("NFKC", text).lower().replace("ς", "σ"):
        in_word = unicodedata.category(character)[0] in "LMN"
        alone = in_word and character > "\u0dff" and any(a <= ord(character) <= b for a, b in UNSPACED_SCRIPTS)
        if in_word and not alone:
            current += character
        else:
            words += [current, character if alone else ""]
            current = ""
    return [word for word in [*words, current] if word]


def reference_shingles(text):
    words = reference_words(text)
    return {tuple(words[at : at + 5]) for at in range(len(words) - 4)}


def reference_jaccard(one, other):
    return len(one & other) / len(one | other) if one and other else 0.0


def reference_dedup(texts, threshold):
    """The texts that are kept, judging them in the order given and comparing every pair."""
    kept = {}
    for text in texts:
        own = reference_shingles(text)
        if text not in kept and all(reference_jaccard(own, other) < threshold for other in kept.values()):
            kept[text] = own
    return list(kept)


def reference_decisions(texts, keys, threshold, bucket_limit):
    """Each text's twin, by position, or None. Candidates are the first kept texts under each of its band `keys`."""
    twins, sets, buckets = [], [reference_shingles(text) for text in texts], defaultdict(list)
    for at, text in enumerate(texts):
        own = [text, *filter(None, keys[at])]
        candidates = sorted({other for key in own for other in buckets[key][:bucket_limit]})
        close = (o for o in candidates if texts[o] == text or reference_jaccard(sets[o], sets[at]) >= threshold)
        twins.append(next(close, None))
        for key in own if twins[-1] is None else ():
            buckets[key].append(at)
    return twins
