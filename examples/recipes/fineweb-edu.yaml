# FineWeb-Edu (Penedo and others, 2024): the pages of FineWeb that a regressor finds educational.
#
# Where this departs from the paper, besides all that fineweb.yaml lists:
# - Pages are scored before dedup, so copies cost time too. Another cut then costs no scoring.
# - The model runs in 32-bit floats, so a page very near the cut may fall on its other side.
sources:
  crawl:
    extractor: trafilatura
    languages: [en]
    quality: fineweb
    near_dedup: {threshold: 0.75, scope: drop}
    scores:
      edu: {model: HuggingFaceFW/fineweb-edu-classifier}   # add `gpus: 1` for more than a trial
datasets:
  fineweb_edu:
    sources: [crawl]
    where: edu >= 2.5   # what rounds to the paper's 3
