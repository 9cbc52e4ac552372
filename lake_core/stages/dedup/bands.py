"""How signatures are cut into LSH bands."""

from dataclasses import dataclass

from lake_core.base.keys import cache_key, library_versions
from lake_core.runtime.markers import read_marker, write_marker
from lake_format.storage import Store

SHINGLE_WORDS = 5
PERMUTATIONS = 128
# The cost of proposing a pair below the threshold, and of missing one above it. Exact Jaccard judges every
# proposal, so a wrong one costs only time.
_WEIGHTS = (0.01, 0.99)


@dataclass(frozen=True)
class Banding:
    bands: int
    rows: int

    def recall(self, similarity: float) -> float:
        """The chance that a pair this similar shares a band: the S-curve."""
        return 1 - (1 - similarity**self.rows) ** self.bands


# datasketch's choice for the default threshold, which spares most lakes the import. A test compares the two.
_USUAL = {0.8: Banding(bands=18, rows=7)}


def choose_banding(threshold: float, markers: Store) -> Banding:
    """datasketch's choice for the threshold, remembered in `markers` because importing it takes seconds."""
    if threshold in _USUAL:
        return _USUAL[threshold]
    key = f"banding/{cache_key(threshold, PERMUTATIONS, _WEIGHTS, library_versions(['datasketch']))}.json"
    if found := read_marker(markers, key):
        return Banding(**found)
    from datasketch import MinHashLSH

    # datasketch refuses a single band, which is what it would choose for a threshold very near 1.
    index = MinHashLSH(threshold=min(threshold, 0.97), num_perm=PERMUTATIONS, weights=_WEIGHTS)
    banding = Banding(index.b, index.r)
    write_marker(markers, key, banding)
    return banding
