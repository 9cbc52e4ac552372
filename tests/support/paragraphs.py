"""Paragraph dedup in plain Python."""

from tests.support.similarity import reference_words


def reference_paragraphs(texts, ngram=13, threshold=0.8):
    """What is left of each text, in order, or None."""
    seen, results = set(), []
    for text in texts:
        kept, old, total = [], 0, 0
        for line in text.split("\n"):
            words = reference_words(line)
            ngrams = [tuple(words[at : at + ngram]) for at in range(len(words) - ngram + 1)]
            known = sum(one in seen for one in ngrams)
            seen.update(ngrams)
            old, total = old + known, total + len(ngrams)
            if not ngrams or known / len(ngrams) <= threshold:
                kept.append(line)
        results.append(None if total and old / total > threshold else "\n".join(kept))
    return results
