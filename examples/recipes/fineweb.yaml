# FineWeb (Penedo and others, 2024). Land each crawl as one drop of the source `crawl`.
#
# Where this departs from the paper:
# - Near copies are judged by exact Jaccard against a kept document. The paper joins whatever shares a MinHash band.
# - Exact copies go across crawls too. The paper looks within each crawl only.
# - All rules run before dedup, so that none removes the only copy left. The paper runs C4's and its own after.
# - No URLs are blocked until you name a list. The paper uses UT1's, and banned words in URLs.
# - Screening replaces more than emails and public IPs, and writes placeholders where the paper invents values.
# - trafilatura runs with the lake's options; see docs/formats.md.
sources:
  crawl:
    extractor: trafilatura
    languages: [en]
    quality: fineweb
    # block_lists: [lists/adult-domains.txt]
    near_dedup: {threshold: 0.75, scope: drop}
datasets:
  fineweb:
    sources: [crawl]
