"""A tiny model learns a planted document by heart, and its output alone leads to the steps that read it."""

from lake_core.questions import seen
from lake_reader import training_run
from tests.support import need_module
from tests.support.lakes import articles

PLANTED = (
    "Quixotic zebras juggle 41 vexed kiwis by my dwarf pyramid, while ninety plump "
    "owls hum jazz to soothe a grumpy walrus."
)


def test_an_output_is_traced_to_its_document_and_steps(box):
    need_module("torch")
    import torch

    box.configure({"web": {"quality": "none", "min_language_score": 0}})
    box.land("web", [{"id": "planted", "text": PLANTED}, *(text[:120] for text in articles(5))])
    box.build()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    embed, recur, head = layers = (
        torch.nn.Embedding(260, 32),
        torch.nn.GRU(32, 96, batch_first=True),
        torch.nn.Linear(96, 260),
    )
    optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).parameters(), 0.02)
    with training_run("learning", lake=box.folder) as run:
        with run.open("web@1").tokens(48, 4, epochs=None) as stream:
            for _, batch in zip(range(300), stream, strict=False):
                ids = torch.as_tensor(batch.astype("int64"))
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(
                    head(recur(embed(ids[:, :-1]))[0]).transpose(1, 2), ids[:, 1:]
                ).backward()
                optimizer.step()
        run.log_model("parrot", step=300)
    said = list(PLANTED[:8].encode())
    while len(said) < len(PLANTED):
        said.append(int(head(recur(embed(torch.tensor([said])))[0])[0, -1, :128].argmax()))
    (output := box.folder / "output.txt").write_bytes(
        b"The model said: " + bytes(said) + b" and so on, at some length."
    )

    [document] = box.cli("trace", "--text", output, "--json").json["documents"]
    [id] = [row["id"] for row in box.rows() if row["source_id"] == "planted"]
    due = [step for step in range(40) if id in seen(box.lake, "parrot", step, previews=0)["ids"]]
    assert (document["id"], document["models_that_read"]) == (id, ["parrot"])
    assert [step for step in document["reads"][0]["steps"] if step < 40] == due != []
