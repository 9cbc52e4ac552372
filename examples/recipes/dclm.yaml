# DCLM-Baseline (Li and others, 2024). Save the fastText model from mlfoundations/fasttext-oh-eli5 on the Hugging Face
# hub as models/oh-eli5.bin.
#
# Where this departs from the paper:
# - Paragraph dedup is exact and over the whole source. The paper uses a Bloom filter for each of its shards.
# - Pages are scored before paragraph dedup, so that a new drop has none scored again. The paper scores what is left.
# - Of RefinedWeb's edits to lines, only the removal of one-word lines is here, and it comes before the rules. A page is
#   not dropped for losing over 5% of its words to it.
# - The cut is at a tenth of these pages. The paper's code has one fixed score, which took a tenth of its pool.
# - Main text is the lake's own choice over Resiliparse, personal data is redacted, and exact copies go.
# - No URLs are blocked until you name a list.
sources:
  crawl:
    languages: [en]
    min_language_score: 0.65
    clean_lines: {min_words: 2, end_punctuation: false, citations: false, phrases: []}
    quality: gopher
    scores:
      quality: {model: models/oh-eli5.bin, label: hq}
    paragraph_dedup: {ngram: 13, threshold: 0.8}
    near_dedup: false
datasets:
  dclm:
    sources: [crawl]
    top: {by: quality, fraction: 0.1}
