# A judged set for fine-tuning. Land conversations as the source `chats`, and put your server's URL in MODEL_SERVER.
# The judge reads a published version, so it is paid for no copy and sees no personal data.
sources:
  chats:
    kind: chat
  judged:
    from_dataset: candidates
    generate:
      endpoint: ${MODEL_SERVER}
      model: Qwen/Qwen3-32B
      prompt: judge.jinja
      parameters: {temperature: 0, max_tokens: 2048}
      columns: {score: int, faults: "list[str]"}
datasets:
  candidates:
    sources: [chats]
    tokenizer: none
  sft:
    sources: [judged]
    where: score >= 4
    tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
    chat_template: tokenizer
