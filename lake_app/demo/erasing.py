"""The demo's last step."""

from lake_app.bars import Bars
from lake_app.demo.samples import REQUESTER
from lake_app.eraser import erase
from lake_app.output.receipts import print_account
from lake_app.terminal import say
from lake_core.engine.choice import make_engine
from lake_core.erasure.selectors import Choices, Selector
from lake_core.lake import Lake

_REASON = "The author asked us to delete the article"


def erase_on_request(lake: Lake) -> None:
    say(f'\n== lake erase --containing {REQUESTER} --reason "{_REASON}" --yes')
    with make_engine(lake.settings, progress=Bars()) as engine:
        print_account(lake, erase(lake, engine, [Selector.of("containing", REQUESTER)], _REASON, Choices()))
