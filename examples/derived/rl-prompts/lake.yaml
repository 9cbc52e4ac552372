# Prompts for reinforcement learning, which a model writes from web pages. train.py gives them to TRL's GRPOTrainer.
# Land web pages as the source `crawl`, and put your server's URL in MODEL_SERVER.
sources:
  questions:
    from_dataset: web
    kind: chat
    generate:
      endpoint: ${MODEL_SERVER}
      model: Qwen/Qwen3-32B
      prompt: questions.jinja
      columns: {questions: "list[str]", answers: "list[str]"}
    stages: [prompts.py:as_prompts]
datasets:
  web:
    sources: [crawl]
    tokenizer: none
  prompts:
    sources: [questions]
    tokenizer: none
