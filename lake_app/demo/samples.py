"""Sample drops, made up from a seed: plain prose with planted duplicates, junk and invented personal data."""

import gzip
import json
import random

from lake_format.storage import Store

_WORDS = {
    "who": "the town council, a local farmer, the harbour master, our reporter, the head gardener, a retired teacher, "
    "the museum staff, two young engineers, the ferry crew, a visiting scholar, the baker, the night watchman, "
    "several neighbours, the school choir, a travelling painter, the railway company, the bridge inspector",
    "did": "repaired, measured, described, discovered, painted, examined, photographed, cleaned, rebuilt, moved, "
    "opened, recorded, protected, compared, mapped, restored, counted, praised, replaced, studied",
    "kind": "old, narrow, wooden, quiet, famous, broken, forgotten, northern, crowded, ancient, modest, painted, "
    "flooded, remote, elegant, rusty, sheltered, unusual, enormous, temporary",
    "thing": "bridge, orchard, library, windmill, footpath, lighthouse, market hall, greenhouse, clock tower, canal, "
    "workshop, fountain, station, meadow, archive, boathouse, bakery, observatory, stable, theatre",
    "where": "near the river, behind the church, at the edge of the forest, beside the main road, above the harbour, "
    "in the lower valley, along the coast, outside the village, under the cliffs, across the square",
    "when": "last spring, on Tuesday morning, after the storm, during the festival, before sunrise, late in autumn, "
    "over the weekend, earlier this year, in the dry season, shortly after lunch, during the long winter",
    "why": "visitors had asked about it, the weather was finally mild, nobody else had time, the records were unclear, "
    "money had been set aside, the children wanted to help, the roof had begun to leak, the plans had changed",
}
_CHOICES = {slot: words.split(", ") for slot, words in _WORDS.items()}
_SENTENCES = (
    "{when}, {who} {did} the {kind} {thing} {where}.",
    "{who} {did} one {kind} {thing} because {why}.",
    "the {thing} {where} was {did} by {who} {when}.",
    "people say that {who} {did} every {kind} {thing} {when}.",
    "with some care, {who} {did} that {kind} {thing} and its {kind} {thing}.",
    "a {thing} has to be {did} {when}, according to {who}.",
)
# Reserved or test values, which belong to nobody.
_PERSONAL = (
    "Write to the editor at desk{n}@example.com with any corrections.",
    "For tickets, call +1 (415) 555-01{n:02d} during office hours.",
    "The deposit was paid with the card 4111 1111 1111 1111 on the same day.",
    "Donations go to the account GB82 WEST 1234 5698 7654 32 at the bank.",
)
_JUNK = ("Click here!", "Buy now, best price, buy now.\n" * 40, "#sale #deal #win #free " * 30, "404 page not found")

# The page that the demo follows, from its summary and a model's output to its erasure.
REQUESTER = "former.resident@example.org"
OPENING = "For eleven years I kept bees"
PAGE_URL = "https://news.example.com/3"
_PAGE = f"""\
{OPENING} on the roof of the old customs house, and sold their honey to the sailors who wintered in our port. \
It tasted of lime blossom in June and of heather by September.

When my knees gave out, I carried the hives down one by one and left them with a niece who farms inland. \
She tells me that the colonies have doubled, and that they still swarm towards the sea.

I miss the noise of them more than the honey. The author can be reached at {REQUESTER} for questions."""


def article(generator: random.Random, paragraphs: int = 4) -> str:
    def sentence() -> str:
        pieces = generator.choice(_SENTENCES).replace("}", "{").split("{")
        text = "".join(generator.choice(_CHOICES[piece]) if at % 2 else piece for at, piece in enumerate(pieces))
        return text[0].upper() + text[1:]

    return "\n\n".join(" ".join(sentence() for _ in range(generator.randint(3, 5))) for _ in range(paragraphs))


def write_samples(inbox: Store) -> None:
    generator = random.Random(0)
    news, blogs = [article(generator) for _ in range(400)], [article(generator, 3) for _ in range(200)]
    for number in range(40):
        news[number * 7] += " " + _PERSONAL[number % len(_PERSONAL)].format(n=number)
    news[3] = _PAGE
    news += news[100:125] + [f"{text} Updated at noon." for text in news[200:220]] + list(_JUNK) * 8
    blogs += news[300:310] + [f"Reposted with thanks. {text}" for text in news[320:330]] + list(_JUNK) * 3
    for source, texts in (("news", news), ("blogs", blogs)):
        lines = [
            json.dumps({"id": f"{source}-{n}", "url": f"https://{source}.example.com/{n}", "text": text})
            for n, text in enumerate(texts)
        ]
        lines.insert(50, '{"id": "cut-off", "text": "This line was broken in trans')
        drop = inbox.child(f"{source}/first-crawl")
        drop.write("pages.jsonl.gz", gzip.compress("\n".join([*lines, ""]).encode(), mtime=0))
        drop.write("_SUCCESS", b"")
