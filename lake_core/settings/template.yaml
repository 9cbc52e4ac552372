# The lake's settings. To change one, uncomment its line and the keys that it is nested under.
# Commented values are the defaults unless marked "e.g.". Paths are relative to this file.
# The manual's page docs/settings.md lists every key.

# storage: .                        # a folder, s3://bucket/prefix, gs://bucket/prefix or az://container/prefix
# catalog: sqlite:///catalog.db     # the lake's index; or a PostgreSQL URL; ${VARIABLES} are expanded
# engine: local                     # processes on this machine; or ray, for a cluster

# erasure: {max_share: 0.05}        # erasing more than this share of all records needs `lake erase --expect N`

# A source is a named stream of raw files, which `lake ingest` adds. One that is not listed here gets the defaults.
# sources:
#   news:
#     license: unknown              # e.g. CC-BY-4.0
#     owner: unknown                # who is responsible for the source
#     modality: text                # text | image | table
#     kind: prose                   # prose | code | chat
#     text_field: text              # the field of each record that holds its text
#     languages: []                 # the languages to keep, e.g. [en, de]; an empty list keeps all
#     quality: auto                 # the preset of quality rules: auto | gopher | fineweb | technical | none
#     stages: []                    # your own Python functions, e.g. [mine.py:headline]
#     paragraph_dedup: false        # true removes lines that repeat earlier text of the source
#     near_dedup: {threshold: 0.8, scope: source}   # removes near copies; false switches it off
#     opt_outs: honor               # removes pages that opted out of training; mark keeps them and fills `opt_out`
#     pii: {action: redact}         # replaces personal data with placeholders; drop removes the whole document
#   news_strict: {from: news, quality: fineweb}   # e.g. the same raw data under other settings

# A dataset selects documents from sources. `lake build` publishes it as numbered versions, such as main@1.
datasets:
  main:
    sources: ["*"]                  # names or patterns; "*" is every text source with raw files of its own
    # where: "true"                 # a SQL condition on documents, e.g. language = 'en' AND token_count > 100
    # top: null                     # keeps the best, e.g. {by: quality_score, fraction: 0.1} with a classifier
    # sample: null                  # keeps a random sample, e.g. {tokens: 1B} or {fraction: 0.01}
    # decontaminate: []             # eval files to keep out of training, e.g. [evals/gsm8k.jsonl]
    # tokenizer: openai-community/gpt2   # a Hugging Face name, a tokenizer.json, bytes (no download) or none
    # chat_template: null           # for conversations, e.g. tokenizer (the tokenizer's own) or a .jinja file
    # shard_size: 256MB             # the target size of each published Parquet file
    # splits: {}                    # held-out shares, e.g. {validation: 0.001}; the rest is train
    # auto_publish: true            # while `lake ui` runs, publish whenever the sources or settings change

# A mix combines versions, and gives each a share of the tokens.
# mixes:
#   prod: {main@3: 0.7, code@2: 0.3}   # e.g. 70% of the tokens from main@3 and 30% from code@2
