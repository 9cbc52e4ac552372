"""Words that say something about the line that they stand in, as a table for kernels. Case is ignored."""

from functools import cache

import numpy as np
import numpy.typing as npt

from lake_core.stages.filters.characters import ODD, step

Vocabulary = npt.NDArray[np.uint64]  # a row for each slot: a word's key, and its sorts

FUNCTION_WORD, SALES, KEYWORD, COMMAND = (1 << bit for bit in range(4))
WORDS = {
    FUNCTION_WORD: """a about after all also an and any are as at be because been before between both but by can could
        do does each for from had has have he her his how i if in into is it its may more must no not of on one only or
        other our she should so some such than that the their them then there these they this those to up was we were
        what when where which while who will with would you your""",
    SALES: """cheap cheapest discount discounts coupon coupons promo guaranteed hurry viagra cialis pills prescription
        casino casinos jackpot jackpots betting slots bonus bonuses payday replica keygen backlinks airdrop presale
        outlet wholesale free buy""",
    # That begin a line of code.
    KEYWORD: """def class import return elif else end fi done esac then do func fn let var const public private static
        package use my sub local function if for while try except raise require proc set case struct typedef
        include define undef ifdef ifndef endif elif pragma""",
    # That do so in capitals, in SQL or a Dockerfile.
    COMMAND: """select from where join left inner on group order having limit insert values update set delete create
        alter with run copy workdir expose cmd env""",
}
_BITS, _LOWER_CASE = 12, 0x2020202020202020


@cache
def vocabulary() -> Vocabulary:
    table = np.zeros((1 << _BITS, 2), np.uint64)
    for sort, words in WORDS.items():
        for word in words.split():
            key = ((int.from_bytes(word.encode()[:8], "little") | _LOWER_CASE) + len(word)) * int(ODD) % 2**64
            slot = key >> (64 - _BITS)
            while int(table[slot, 0]) not in (0, key):
                slot = (slot + 1) % len(table)
            table[slot] = key, int(table[slot, 1]) | sort
    return table


@step
def look_up(table: Vocabulary, first_eight: np.uint64, length: int) -> int:
    """The sorts of the word that has these first bytes and this length."""
    key = ((first_eight | np.uint64(_LOWER_CASE)) + np.uint64(length)) * ODD
    slot = key >> np.uint64(64 - _BITS)
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + np.uint64(1)) & np.uint64((1 << _BITS) - 1)
    return np.int64(table[slot, 1])  # type: ignore[return-value]
