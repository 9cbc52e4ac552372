# Rephrasing, after FinePhrase: a small model rewrites each page in four forms, and a mix sets them beside the pages.
# Land web pages as the source `crawl`, and put your server's URL in MODEL_SERVER. The prompts are our own.
sources:
  faq:
    from_dataset: web
    generate: &generate
      endpoint: ${MODEL_SERVER}
      model: HuggingFaceTB/SmolLM2-1.7B-Instruct
      prompt: prompts/faq.jinja
      parameters: {temperature: 1.0, max_tokens: 2048}
      budget: {calls: 100000}
  problem:
    from_dataset: web
    generate: {<<: *generate, prompt: prompts/problem.jinja}
  table:
    from_dataset: web
    generate: {<<: *generate, prompt: prompts/table.jinja}
  tutorial:
    from_dataset: web
    generate: {<<: *generate, prompt: prompts/tutorial.jinja}
datasets:
  web:
    sources: [crawl]
    splits: {validation: 0.01}
  rephrased:
    sources: [faq, problem, table, tutorial]
mixes:
  pretraining: {web: 0.5, rephrased: 0.5}
