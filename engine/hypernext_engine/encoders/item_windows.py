"""Dynamic item vectors: those of each recent window, for the items that appeared in it, and each item's latest."""

from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, helper
from hypernext_engine.encoders.base import Change, Closing, Encoder, Inputs
from hypernext_engine.graph.state import Graph
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings

KEPT: Final = 8
"""Windows whose own vectors are kept."""
ENDS: Final = 256
"""Windows whose end times are kept."""
AGES: Final = KEPT + 1
HEAT_FADING: Final = np.array([0.0, 0.6, 0.9], np.float32)
"""An item's heat is its degree summed over windows, keeping these shares from one window to the next."""
APPEARANCE: Final = np.dtype([("window", "i4"), ("degree", "i4"), ("heat", "f4", len(HEAT_FADING))])
_NO_ITEM: Final = 2**31 - 1


class Windows(NamedTuple):
    """Windows are numbered from 1. The dynamic table is row 0, then `items` row by row, then a row for each item."""

    closed: Array
    """Its one element is the number of the last closed window."""
    ends: Array
    """Oldest first. A window holds the events before its end, which leaves ties with it to the next."""
    items: Array
    """[window % KEPT, node], sorted."""
    degrees: Array
    latest: Array


@helper
def window_of(windows: Windows, time: int) -> int:
    """The closed window that an event fell in, or 0 for the open one."""
    later = ENDS - int(np.searchsorted(windows.ends, time, side="right"))
    return max(1, int(windows.closed[0]) - later + 1) if later else 0


@helper
def dynamic_row(windows: Windows, item: int, window: int) -> tuple[int, int]:
    """The item's row and degree in that window if it is kept, or else in the latest where the item appears."""
    latest, kept = windows.latest[item], window % KEPT
    if latest.window == 0:
        return 0, 1
    if max(0, windows.closed[0] - KEPT) < window < latest.window:
        node = int(np.searchsorted(windows.items[kept], item))
        if node < windows.items.shape[1] and windows.items[kept, node] == item:
            return 1 + kept * windows.items.shape[1] + node, int(windows.degrees[kept, node])
    return 1 + windows.items.size + item, int(latest.degree)


class WindowedEncoder(Encoder):
    """An encoder whose `refresh` returns a vector for each node of the window."""

    def __init__(self, profile: Profile, settings: Settings, users: Array, types: Array) -> None:
        super().__init__(profile, settings, users, types)
        self.state = Windows(
            closed=np.zeros(1, np.int64),
            ends=np.full(ENDS, -(2**62), np.int64),
            items=np.full((KEPT, profile.window_events), _NO_ITEM, np.int32),
            degrees=np.zeros((KEPT, profile.window_events), np.int32),
            latest=np.zeros(0, APPEARANCE),
        )._asdict()

    @property
    def windows(self) -> Windows:
        return Windows._make(self.state.values())

    def dynamic_rows(self, items: int) -> int:
        self.state["latest"] = grown(self.state["latest"], items)
        return 1 + self.windows.items.size + items

    def latest_rows(self, items: Array) -> Array:
        return np.where(self.windows.latest["window"][items] > 0, 1 + self.windows.items.size + items, 0)

    def item_inputs(self, rows: Array, shelf: Shelf) -> Inputs:
        window = self.windows.latest["window"][rows]
        ages = np.where(window > 0, 1 + np.minimum(self.windows.closed[0] - window, KEPT - 1), 0)
        heat = self.windows.latest["heat"][rows] * HEAT_FADING ** np.maximum(ages - 1, 0).astype(np.float32)[:, None]
        return {"items": rows, "dynamic_rows": self.latest_rows(rows), "ages": ages, "heat": heat}

    def closing(self, graph: Graph, inputs: Inputs) -> Closing:
        nodes = graph.nodes[: graph.clock[0]["nodes"]].copy()
        return Closing(inputs, len(nodes), {"nodes": nodes, "end": graph.clock["latest_time"].copy()})

    def commit(self, closing: Closing) -> Change:
        windows, nodes = self.windows, closing.facts["nodes"]
        windows.closed[0] += 1
        windows.ends[:] = np.append(windows.ends[1:], max(windows.ends[-1], closing.facts["end"][0]))
        order = np.argsort(nodes["item"])
        order = order[nodes["degree"][order] > 0]  # An erased user can leave a node with no hyperedge.
        items, degrees, kept = nodes["item"][order], nodes["degree"][order], windows.closed[0] % KEPT
        windows.items[kept] = _NO_ITEM
        windows.items[kept, : len(items)], windows.degrees[kept, : len(items)] = items, degrees
        idle = windows.closed[0] - windows.latest["window"][items]
        windows.latest["heat"][items] = windows.latest["heat"][items] * HEAT_FADING ** idle[:, None] + degrees[:, None]
        windows.latest["window"][items], windows.latest["degree"][items] = windows.closed[0], degrees
        rows = np.concatenate([kept * windows.items.shape[1] + np.arange(len(items)), windows.items.size + items]) + 1
        ageing = np.unique(windows.items[windows.items != _NO_ITEM]).astype(np.int64)
        return Change(rows, np.tile(order, 2), ageing)
