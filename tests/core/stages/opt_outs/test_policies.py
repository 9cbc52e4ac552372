"""The matching of robots.txt by hashes, against Protego, which matches the text."""

import random

from protego import Protego

from lake_core.stages.extract.site_policies import ROBOTS, parse_policy
from lake_core.stages.opt_outs.policies import Path, Robots

NAMES = ["GPTBot", "CCBot", "Unrelated", "*"]


def test_a_page_is_reserved_if_protego_shuts_out_one_of_the_crawlers():
    chance, verdicts = random.Random(0), []

    def path(parts):
        return "/" + "".join(chance.choices(parts, k=chance.randrange(4)))

    def rule():
        pattern = path(["a", "b", "ab", "c/", "*b", ".pdf"]) + chance.choice(["", "", "$"])
        return f"{chance.choice(['Allow', 'Disallow', 'Disallow'])}: {pattern}"

    for _ in range(400):
        groups = [[f"User-agent: {name}", *(rule() for _ in range(3))] for name in chance.sample(NAMES, 2)]
        text = "\n\n".join(map("\n".join, groups))
        ours, theirs = Robots(parse_policy(ROBOTS, text), NAMES[:2]), Protego.parse(text)
        for url in (f"https://a.example{path(['a', 'b', 'c/', '.pdf'])}" for _ in range(10)):
            verdicts.append(not all(theirs.can_fetch(url, name) for name in NAMES[:2]))
            assert (ROBOTS in ours.signals(Path(url))) == verdicts[-1], (text, url)
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9
