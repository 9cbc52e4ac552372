# The lake's settings. Commented values are the defaults unless marked "e.g.". Paths are relative to this file.

# storage: .                        # or s3://bucket/prefix, gs://bucket/prefix, az://container/prefix
# catalog: sqlite:///catalog.db     # or a PostgreSQL URL; ${VARIABLES} are expanded
# engine: local                     # or ray

# erasure: {max_share: 0.05}        # an erasure of more of the lake's records needs --expect

# A source that is not declared is landed and curated with the defaults.
# sources:
#   news:
#     license: unknown              # e.g. CC-BY-4.0
#     owner: unknown
#     modality: text                # text | image | table
#     kind: prose                   # prose | code | chat
#     text_field: text
#     languages: []                 # e.g. [en, de]; empty keeps all
#     quality: auto                 # auto | gopher | fineweb | technical | none
#     stages: []                    # e.g. [mine.py:headline], your own Python
#     paragraph_dedup: false        # e.g. true, which removes lines that earlier documents had
#     near_dedup: {threshold: 0.8, scope: source}
#     opt_outs: honor               # or mark, which keeps reserved pages and fills the column `opt_out`
#     pii: {action: redact}         # or drop
#   news_strict: {from: news, quality: fineweb}   # e.g. the same raw data under other settings

datasets:
  main:
    sources: ["*"]                  # every text source that is not derived
    # where: "true"                 # e.g. language = 'en' AND token_count > 100
    # top: null                     # e.g. {by: quality_score, fraction: 0.1}, if the sources have a classifier
    # sample: null                  # e.g. {tokens: 1B} or {fraction: 0.01}
    # decontaminate: []             # e.g. [evals/gsm8k.jsonl]
    # tokenizer: openai-community/gpt2   # a hub name, a tokenizer.json, bytes (no download) or none
    # chat_template: null           # e.g. tokenizer, or a .jinja file; for sources of kind chat
    # shard_size: 256MB
    # splits: {}                    # e.g. {validation: 0.001}
    # auto_publish: true            # sensors publish when the sources change

# mixes:
#   prod: {main@3: 0.7, code@2: 0.3}   # e.g.; shares of tokens
