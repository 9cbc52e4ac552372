# FineWeb-2 (Penedo and others, 2025), for German and French. The limits and stop words are those that its authors
# publish in the repository huggingface/fineweb-2, which has them for other languages too.
#
# Where this departs from the paper:
# - Languages come from lid.176, not GlotLID: 176 labels, no scripts, and scores that the limits were not tuned on.
# - Words are split at spaces and punctuation, not by a tokenizer for each language.
# - The rules run before dedup, so `copies` counts only the copies that pass them.
# - Near copies are judged by exact Jaccard against a kept document, so clusters are smaller than by MinHash bands.
# - Lines about JavaScript, cookies or terms of use go, as do blank lines and citation marks. The paper edits no lines.
# - Text is not repaired with ftfy, and no URLs are blocked until you name a list.
sources:
  crawl:
    extractor: trafilatura
    languages: [de, fr]
    quality: fineweb
    rules:
      repeated_paragraphs: off
      repeated_paragraph_characters: off
      repeated_line_characters: off
      few_letters: off
      lorem_ipsum: off
      curly_bracket: off
      few_sentences: off
      short_lines: off
      line_min_words: 0
      repeated_kept_lines: 0.1
    near_dedup: {threshold: 0.75}
    by_language:
      de:
        min_language_score: 0.821
        stop_words: [der, und, die, in, von, im, den, des, mit, das, er, dem, als, wurde, für]
        rules: {repeated_lines: 0.263, top_2_gram: 0.169, top_3_gram: 0.153, top_4_gram: 0.137,
                repeated_5_grams: 0.141, repeated_6_grams: 0.134, repeated_7_grams: 0.126, repeated_8_grams: 0.117,
                repeated_9_grams: 0.108, repeated_10_grams: 0.098, short_words: 0, long_words: 15,
                few_letter_words: 0.774, few_punctuated_lines: 0, many_newlines: 0.152}
      fr:
        min_language_score: 0.824
        stop_words: [de, la, le, et, à, en, l, des, du, les, est, d, un, une, il, dans, par, au]
        rules: {repeated_lines: 0.264, top_2_gram: 0.161, top_3_gram: 0.149, top_4_gram: 0.134,
                repeated_5_grams: 0.15, repeated_6_grams: 0.141, repeated_7_grams: 0.131, repeated_8_grams: 0.121,
                repeated_9_grams: 0.111, repeated_10_grams: 0.1, short_words: 2, long_words: 11,
                few_letter_words: 0.812, few_punctuated_lines: 0.1, many_newlines: 0.185}
datasets:
  fineweb_2:
    sources: [crawl]
    # Rehydration: a page that had copies is read more often, unless it had very many.
    upsample: CASE WHEN copies >= 1000 THEN 1 WHEN copies >= 100 THEN 8 WHEN copies >= 5 THEN 5 ELSE least(copies, 3) END
