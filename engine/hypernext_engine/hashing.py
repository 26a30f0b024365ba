"""64-bit keys for text, and the open-addressing tables that hold them. Snapshots store keys, so they never change."""

import numpy as np

from hypernext_engine.compiled import Array, helper, kernel


@helper
def mix(value: int) -> int:
    """Spread a value's bits. Never 0, which marks an empty place in a table."""
    bits = np.uint64(value)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(1))) or 1


@helper
def read_key(packed: Array | bytes, position: int) -> tuple[int, int]:
    """The key of the text at `position`, and the position after the mark that ends it."""
    state = 0x4BF29CE484222325
    while packed[position] < 0xFD:
        state = (state ^ packed[position]) * 0x100000001B3
        position += 1
    return mix(state), position + 1


@helper
def probe(table: Array, key: int) -> int:
    """Where `key` is, or else where it belongs. The table's length is a power of two, and it is never full."""
    place = key & (len(table) - 1)
    while table[place] != key and table[place] != 0:
        place = (place + 1) & (len(table) - 1)
    return place


@kernel
def _read_keys(packed: Array, keys: Array) -> None:
    position = 0
    for index in range(len(keys)):
        keys[index], position = read_key(packed, position)


def text_keys(texts: list[str]) -> Array:
    keys = np.empty(len(texts), np.int64)
    _read_keys(np.frombuffer(b"\xff".join(map(str.encode, texts)) + b"\xff", np.uint8), keys)
    return keys


def user_key(user_id: str) -> int:
    """All that the graph knows of a user's id."""
    return int(text_keys([user_id])[0])


def table_length(entries: int) -> int:
    """A length at which a table of so many entries is at most half full."""
    return 1 << (2 * max(entries, 1) - 1).bit_length()
