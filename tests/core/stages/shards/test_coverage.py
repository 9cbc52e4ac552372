"""Tokenizers that draw lots, that lack characters, and that have control tokens."""

import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

from lake_core.runtime.tokenizers import Encoder
from lake_core.settings.model import DatasetSettings
from lake_format.errors import SettingsError
from tests.support import need_module
from tests.support.erasing import reproduced
from tests.support.lakes import Sandbox, articles

pytestmark = pytest.mark.slow

PLAIN = {"a": {"quality": "none"}, "b": {"quality": "none"}}
ENGLISH, FOREIGN = "the tide is high", "приплив"
SMOL, FILE = "HuggingFaceTB/SmolLM2-135M-Instruct", "<repo_name>demo<file_sep>a.py\nprint(1)"


def trained(kind):
    """On English alone."""
    need_module("tokenizers.trainers")  # 1.x has none
    from tokenizers import trainers

    special = {"special_tokens": ["</s>", "<unk>"], "show_progress": False}
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False)
    model, splitter, trainer = {
        "bpe": (models.BPE(unk_token="<unk>", fuse_unk=True), pre_tokenizers.Metaspace(), trainers.BpeTrainer),
        "bpe without unk": (models.BPE(), pre_tokenizers.Metaspace(), trainers.BpeTrainer),
        "some bytes": (models.BPE(), bytewise, trainers.BpeTrainer),
        "dropout": (models.BPE(dropout=0.3), bytewise, trainers.BpeTrainer),
        "wordpiece": (models.WordPiece(unk_token="<unk>"), pre_tokenizers.Whitespace(), trainers.WordPieceTrainer),
        "words": (models.WordLevel(unk_token="<unk>"), pre_tokenizers.Whitespace(), trainers.WordLevelTrainer),
        "unigram": (models.Unigram(), pre_tokenizers.Metaspace(), trainers.UnigramTrainer),
        "unigram without unk": (models.Unigram(), pre_tokenizers.Metaspace(), trainers.UnigramTrainer),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    more = {"unk_token": "<unk>"} if kind == "unigram" else {}
    tokenizer.train_from_iterator([ENGLISH, *articles(2)], trainer(**special, **more))
    return tokenizer


def configured(box, tokenizer, **more):
    tokenizer.save(str(box.folder / "tokenizer.json"))
    return box.configure(PLAIN, tokenizer={"name": "tokenizer.json", "eos": "</s>"}, **more)


def ids_of(box):
    return {row["source"]: np.frombuffer(row["tokens"], "<u2").tolist()[:-1] for row in box.rows()}


def build(box):
    done = box.cli("build", "--workers", 1)
    return done.status, " ".join((done.out + done.err).split())


def test_dropout_is_switched_off(tmp_path):
    tokenizer, [text], found = trained("dropout"), articles(1), []
    for name in "xy":
        box = configured(Sandbox(tmp_path / name), tokenizer)
        box.land("a", [text])
        assert build(box)[0] == 0
        found.append(ids_of(box)["a"])
    tokenizer.model.dropout = None
    assert found == [tokenizer.encode(text).ids] * 2


@pytest.mark.parametrize(
    ("kind", "way"),
    [
        *((kind, "as unknown tokens") for kind in ("bpe", "wordpiece", "words", "unigram")),
        *((kind, "dropped without a token") for kind in ("bpe without unk", "some bytes")),
    ],
)
def test_text_that_cannot_be_expressed_stops_the_build(box, kind, way):
    configured(box, trained(kind)).land("a", [f"{ENGLISH} {FOREIGN}"])
    with pytest.raises(
        SettingsError, match=f"cannot express 29.2% of the text of `a`: 7 characters {way}. That is over"
    ):
        box.build()


def test_under_the_limit_the_build_says_the_share(box):
    configured(box, trained("bpe")).land("a", [f"{ENGLISH} {FOREIGN}"])
    box.land("b", [ENGLISH])
    status, said = build(box)
    assert status and "`max_unknown`" in said and box.lake.published.latest("web") is None
    status, said = build(configured(box, trained("bpe"), max_unknown=0.3))
    assert status == 0 and "29.2% of the text of `a`" in said and "text of `b`" not in said
    assert reproduced(box, "web")["same"]


def test_line_breaks_that_vanish_count_and_no_unknown_token_is_an_error(box):
    tokenizer = Tokenizer(models.BPE({"</s>": 0, "a": 1, " ": 2}, []))
    configured(box, tokenizer).land("a", ["a a\na"])
    with pytest.raises(SettingsError, match="1 character dropped"):
        box.build()
    box.land("a", [FOREIGN], "d2")
    with pytest.raises(SettingsError, match="has no unknown token"):
        configured(box, trained("unigram without unk")).build()


@pytest.mark.parametrize("name", ["openai-community/gpt2", SMOL, "google-bert/bert-base-uncased"])
def test_a_tokenizer_that_has_every_character_is_not_warned_of(box, name):
    box.configure(PLAIN, tokenizer=name, max_unknown=0).land("a", [*articles(2), "Café  naïve\t中\r\n— “so”"])
    assert box.build().documents == 3


def test_control_tokens_are_text_and_counted_unless_a_source_may_have_them(box):
    box.configure(PLAIN, tokenizer=SMOL).land("a", [FILE])
    box.land("b", [f"{FILE}\n<|endoftext|>"])
    assert "In 1 document of `a`, a control token is spelled out" in build(box)[1]
    assert all(min(ids) > 16 for ids in ids_of(box).values())
    said = build(box.configure(PLAIN, tokenizer=SMOL, control_tokens={"a": ["<repo_name>", "<file_sep>"]}))[1]
    ids = ids_of(box)
    assert [id for id in ids["a"] if id <= 16] == [3, 5] and min(ids["b"]) > 16
    assert "document of `a`" not in said and "document of `b`" in said and reproduced(box, "web")["same_bytes"]
    box.configure(PLAIN, tokenizer=SMOL, control_tokens=["<file_sep>"]).build()
    assert [[id for id in own if id <= 16] for own in ids_of(box).values()] == [[5], [5]]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tokenizer": SMOL, "control_tokens": ["<filesep>"]}, "Did you mean `<file_sep>`"),
        ({"tokenizer": SMOL, "over": ["a"], "control_tokens": {"c": "<file_sep>"}}, "no source `c`"),
        ({"control_tokens": ["<file_sep>"]}, "needs a tokenizer that has"),
    ],
)
def test_a_control_token_that_cannot_be_had_is_an_error(box, settings, said):
    box.land("a", [FILE])
    with pytest.raises(SettingsError, match=said):
        box.configure(PLAIN, **settings).build()


def test_control_tokens_that_the_model_knows_or_that_are_not_marked_are_text_too(box):
    box.configure(PLAIN, tokenizer="google-t5/t5-small", max_unknown=1).land("a", ["Fill <extra_id_0> and <pad>."])
    box.build()
    assert {0, 32099}.isdisjoint(ids_of(box)["a"])
    tokenizer = trained("dropout")
    tokenizer.add_tokens([AddedToken("<|fim_prefix|>", special=False)])
    configured(box, tokenizer, over=["b"], max_unknown=1).land("b", ["<|fim_prefix|>"])
    box.build()
    assert tokenizer.token_to_id("<|fim_prefix|>") not in ids_of(box)["b"]


def test_a_version_from_before_the_setting_keeps_the_ids_of_unmarked_control_tokens():
    tokenizer = trained("dropout")
    tokenizer.add_tokens([AddedToken("<|fim_prefix|>", special=False)])
    then = DatasetSettings.recorded({"sources": ["a"], "labels": []}).control_tokens_of("a")
    assert Encoder(tokenizer.to_str(), then).encode("<|fim_prefix|>") == [tokenizer.token_to_id("<|fim_prefix|>")]


def test_a_conversation_may_have_control_tokens_too(box):
    chat = {"talk": {"kind": "chat"}}
    box.configure(chat, tokenizer=SMOL, chat_template="tokenizer", control_tokens=["<file_sep>"])
    box.land("talk", [{"prompt": "Go on.", "completion": FILE}])
    box.build()
    ids = ids_of(box)["talk"]
    assert 5 in ids and 3 not in ids
