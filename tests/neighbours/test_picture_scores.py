"""Scores of pictures, against what transformers gives for the same models."""

import io

import pytest
from PIL import Image

from lake_format.errors import SettingsError
from tests.support import need_module
from tests.support.erasing import reproduced
from tests.support.pictures import photo

SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SEEING = SMALL | {"image_size": 32, "patch_size": 8}
WORDS = ["<s>", "<unk>", "a", "red", "blue", "kite", "boat", "</s>"]
CAPTIONS = ["a red kite", "a blue boat", "", "a red boat " * 20, "a kite", "a boat"]


@pytest.fixture
def album(box):
    """With a tiny classifier and a tiny CLIP, of random weights, in its folder."""
    need_module("transformers")
    import tokenizers
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.ViTConfig(**SEEING, id2label={0: "plain", 1: "pretty"}, initializer_range=0.5)
    transformers.ViTForImageClassification(config).save_pretrained(box.folder / "vit")
    reading = SMALL | {"vocab_size": 8, "max_position_embeddings": 12, "bos_token_id": 0, "eos_token_id": 7}
    clip = transformers.CLIPModel(transformers.CLIPConfig(text_config=reading, vision_config=SEEING, projection_dim=8))
    clip.save_pretrained(box.folder / "clip")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    framing = tokenizers.processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 7)])
    tokenizer.post_processor = framing
    tokenizer.save(str(box.folder / "clip/tokenizer.json"))
    for name in ("vit", "clip"):
        transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(box.folder / name)
    files = {f"{n}.jpg": photo(n) for n in range(6)} | {
        f"{n}.txt": text.encode() for n, text in enumerate(CAPTIONS) if text
    }
    scored(box, {}).land("photos", files=files)
    return box


def scored(box, scores, **dataset):
    return box.configure(
        {"photos": {"modality": "image", "scores": scores}}, {"web": {"sources": ["photos"], **dataset}}
    )


def test_scores_are_those_of_the_models_and_select_pictures(album):
    import torch
    import transformers

    scores = {
        "pretty": {"model": "vit", "label": "pretty"},
        "fit": "clip",
        "kite": {"model": "clip", "label": "a kite"},
    }
    scored(album, scores).build()
    vit = transformers.ViTForImageClassification.from_pretrained(album.folder / "vit")
    clip = transformers.CLIPModel.from_pretrained(album.folder / "clip")
    processor = transformers.ViTImageProcessorPil.from_pretrained(album.folder / "vit")

    def cosine(pixels, text):
        ids = torch.tensor([[0, *map(WORDS.index, text.split()[:10]), 7]])
        return (clip(input_ids=ids, **pixels).logits_per_image / clip.logit_scale.exp()).item()

    rows = album.rows()
    for row in rows:
        pixels = processor(Image.open(io.BytesIO(row["image"])), return_tensors="pt")
        assert row["pretty"] == pytest.approx(vit(**pixels).logits.softmax(1)[0, 1].item(), abs=1e-4)
        assert row["kite"] == pytest.approx(cosine(pixels, "a kite"), abs=1e-4)
        assert row["fit"] == (pytest.approx(cosine(pixels, row["text"]), abs=1e-4) if row["text"] else None)
    scored(album, scores, top={"by": "pretty", "fraction": 0.5}).build()
    best = sorted(rows, key=lambda row: -row["pretty"])[:3]
    assert len(rows) == 6 and {row["id"] for row in album.rows()} == {row["id"] for row in best}

    assert album.cli("erase", "--id", best[0]["id"], "--reason", "asked", "--yes").status == 0
    assert reproduced(album, "web")["same"]


@pytest.mark.parametrize(
    "score, message",
    [
        ({"model": "vit", "label": "prety"}, "has no label `prety`.*pretty"),
        ({"model": "vit/model.safetensors"}, "cannot score pictures"),
        ({"model": "vit", "languages": ["en"]}, "Remove `type` and `languages`"),
        ({"model": "broken", "label": "pretty"}, "Cannot load broken .* for image classification"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(album, score, message):
    (album.folder / "broken").mkdir()
    for file in (album.folder / "vit").iterdir():
        (album.folder / "broken" / file.name).write_bytes(file.read_bytes()[:1000])

    with pytest.raises(SettingsError, match=message):
        scored(album, {"pretty": score}).build()
