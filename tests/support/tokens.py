from tokenizers import Tokenizer


def decoder(path):
    """The library's own tokenizer, in either of its releases."""
    tokenizer = Tokenizer.from_file(str(path))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
