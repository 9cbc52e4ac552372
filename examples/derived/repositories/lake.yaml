# One document for each repository, after StarCoder 2 (Lozhkov and others, 2024).
# Put checkouts side by side in a folder, and land it: lake ingest code FOLDER
#
# Where this departs from the paper:
# - A repository's licence is read from the file at its top, and only three licences are known.
# - A repository with no such file is left out. The paper keeps it.
# - One of over 16 MB comes in parts, and only the part with the licence file is kept.
sources:
  code:
    kind: code
    stages: [repositories.py:repository]
  repositories:
    from_dataset: files
    stages: [repositories.py:join_files]
datasets:
  files:
    sources: [code]
    tokenizer: none
    splits: {validation: 0.01}
    split_by: repository
  repositories:
    sources: [repositories]
    tokenizer: bigcode/starcoder2-3b
    control_tokens: ["<repo_name>", "<file_sep>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
