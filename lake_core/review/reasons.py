"""The ledger's reasons and the rules' measures, in plain words."""

import re

_OF_RULES = {
    "empty": "It is empty",
    "too_short": "It is too short",
    "too_long": "It is too long",
    "few_words": "It has hardly any words",
    "fragments": "Its lines are fragments, as in a menu or a list of links",
    "mostly_fragments": "Little of it is sentences, lists, tables or code",
    "odd_pieces": "Many words mix letters and digits",
    "odd_words": "Many words are not words",
    "gibberish": "It is gibberish",
    "few_common_words": "It lacks the common words of sentences, as a list of keywords does",
    "few_stop_words": "It lacks words such as the, of and with",
    "few_function_words": "It lacks words such as the, of and is",
    "sales_words": "It is full of sales talk",
    "hype": "It is full of exclamations, prices and sales talk",
    "minified": "It is minified code",
    "encoded_data": "Much of it is base64 or hexadecimal",
    "generated": "It says that a program wrote it",
    "short_words": "Its words are very short",
    "long_words": "Its words are very long",
    "hashes": "It has many # signs",
    "ellipses": "It has many ellipses",
    "bullet_lines": "Nearly every line starts with a bullet",
    "ellipsis_lines": "Many lines end in an ellipsis",
    "few_letter_words": "Many of its words have no letter",
    "few_letters": "Little of it is letters",
    "few_alphanumerics": "Little of it is letters or digits",
    "lorem_ipsum": "It has the filler text lorem ipsum",
    "curly_bracket": "It has a curly bracket, as code does",
    "few_sentences": "It has few sentences",
    "no_lines_left": "Cleaning left no line",
    "few_punctuated_lines": "Few lines end a sentence",
    "short_lines": "Most lines are short",
    "many_newlines": "It has many line breaks for its length",
    "little_content": "It has little content",
    "no_subject": "Hardly a word recurs, so it has no subject",
    "long_line": "One line is very long",
    "long_lines": "Its lines are very long",
    "few_turns": "It has no exchange",
    "empty_turns": "A turn is empty",
    "looping": "It goes round in a loop",
    "blocked_domain": "Its site is on a block list",
    "blocked_url": "Its address is on a block list",
    "low_score": "Its language could not be told for sure",
    "other_language": "It is not in a wanted language",
    "too_small": "The picture is too small",
    "too_many_pixels": "The picture is too large",
    "aspect_ratio": "The picture is very long and narrow",
    "blank": "The picture is blank",
    "undecodable": "It cannot be decoded",
    "undecodable_picture": "A picture of it cannot be decoded",
    "no_picture": "A picture of it is missing",
    "no_text": "It has no text",
    "no_field": "It lacks the field with the content",
    "unreadable": "It is damaged, or in an unknown format",
    "too_large": "It is past a limit on size",
    "not_a_page": "It is a capture of something other than a page",
    "caption": "It is a caption, which is read with its picture",
    "skipped": "It is no document",
    "held": "It waits for a decision on an erasure",
    "set_aside": "Its file was set aside",
    "personal_answer": "Its answer is personal data",
    "sample": "It is not in the sample",
}
_OF_STAGES = {
    "kept": "It is in the version",
    "erased": "It was erased on request",
    "language": "It is not in a wanted language",
    "perplexity": "A language model finds it unlike its own text",
    "classifier": "The classifier scores it too low",
    "opt_outs": "Its owner has reserved it from training",
    "paragraph_dedup": "Earlier documents had nearly all of its lines",
    "screened": "It has personal data, or could not be screened",
    "exact_dedup": "It is the same as a kept document",
    "near_dedup": "It is nearly the same as a kept document",
    "cross_source_dedup": "It is a copy of a document that is kept elsewhere",
    "semantic_dedup": "A model finds it very close to a kept document, though one word can turn its meaning",
    "templated": "The chat template cannot render it",
    "selected": "It does not meet the dataset's `where`",
    "decontaminated": "It holds an item of an eval set",
    "top": "It is not among the best",
}
_OWN_RULES = ("extracted", "heuristics", "language", "screened", "selected")


def reason_in_words(reason: str) -> str:
    """Empty for a user's own stage."""
    stage, _, rule = reason.partition(":")
    if stage == "heuristics" and re.match("repeated|top_", rule):
        return "It repeats itself"
    return (stage in _OWN_RULES and _OF_RULES.get(rule)) or _OF_STAGES.get(stage, "")


def measure_in_words(measure: str) -> str:
    """Such as "words"."""
    return {"pieces": "words", "length": "words"}.get(measure, measure.replace("_", " "))
