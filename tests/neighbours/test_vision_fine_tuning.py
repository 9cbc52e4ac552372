"""The manual's recipe for conversations with pictures, under TRL and with a tiny LLaVA."""

import subprocess
import sys

from lake_core.questions import trace
from tests.support import ROOT, need_module
from tests.support.lakes import jsonl
from tests.support.manual import blocks
from tests.support.pictures import photo

TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: {% for part in turn.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}\n{% endfor %}"
)
# What the model was given in each step.
SPY = """
import transformers
_forward = transformers.LlavaModel.get_image_features
def _spy(self, pixel_values, *more, **named):
    print("pictures", len(pixel_values))
    return _forward(self, pixel_values, *more, **named)
transformers.LlavaModel.get_image_features = _spy
"""


def save_tiny_llava(folder):
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1}
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(image_size=32, patch_size=16, **sizes),
        text_config=hf.LlamaConfig(vocab_size=len(tokenizer), **sizes),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    hf.LlavaForConditionalGeneration(config).save_pretrained(folder)
    pictures = hf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    options = {"patch_size": 16, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    hf.LlavaProcessor(pictures, tokenizer, chat_template=TEMPLATE, **options).save_pretrained(folder)


def test_trl_trains_on_conversations_with_pictures(box, tmp_path):
    need_module("trl")
    save_tiny_llava(tmp_path / "tiny")
    turns = [("human", "Hello."), ("gpt", "Hello!"), ("human", "<image>\nWhat is this?"), ("gpt", "Colours.")]
    turns = [{"from": role, "value": said} for role, said in turns]
    files = {f"{seed}.jpg": photo(seed) for seed in range(6)}
    box.configure({"chats": {"kind": "chat"}}, {"tuning": {"sources": ["chats"]}})
    box.land("chats", files=files | {"d.jsonl": jsonl({"image": name, "conversations": turns} for name in files)})
    box.build("tuning")

    [(_, recipe)] = blocks(ROOT / "docs/fine-tuning.md", "py")
    script = SPY + recipe.replace("HuggingFaceTB/SmolVLM-256M-Instruct", str(tmp_path / "tiny"))
    done = subprocess.run([sys.executable, "-c", script], cwd=box.folder, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("pictures 2") == 3, done.stderr[-3000:]
    assert trace(box.lake, model="looker")["versions"] == ["tuning@1"]
