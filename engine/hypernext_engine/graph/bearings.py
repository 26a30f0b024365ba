"""A live embedding. An item's bearing is a unit vector that starts at random, and that each transition turns towards
the other item's. So items that share neighbours come to point the same way, though nobody has had them both."""

from typing import Final

import numpy as np

from hypernext_engine.compiled import Array, dot, helper
from hypernext_engine.graph.state import BEARING_WIDTH, TRAIL, Graph
from hypernext_engine.graph.transitions import REACH
from hypernext_engine.graph.users import trail_start
from hypernext_engine.hashing import mix

_PULL: Final = 0.7
_MEAN_MEMORY: Final = 1000


@helper
def turn_bearings(graph: Graph, slot: int, row: int, weight: float) -> None:
    user, bearing, mean = graph.users[slot], graph.bearings[row], graph.mean_bearing
    if graph.items[row].inertia == 0:
        graph.items[row].inertia, signs = 1, mix(row + 1)
        for axis in range(len(bearing)):
            bearing[axis] = ((signs >> axis & 1) * 2 - 1) / np.sqrt(BEARING_WIDTH)
    for axis in range(len(bearing)):
        mean[axis] += np.float32(weight / _MEAN_MEMORY) * (bearing[axis] - mean[axis])
    reach = min(REACH, user.count - trail_start(user))
    for is_outward in True, False:
        for distance in range(1, reach + 1):
            previous = graph.trails[slot, (user.count - distance) % TRAIL].item
            if previous != row:
                turned, towards = (previous, row) if is_outward else (row, previous)
                _turn(graph, turned, graph.bearings[towards], _PULL * weight / distance)


@helper
def _turn(graph: Graph, row: int, towards: Array, pull: float) -> None:
    """Without taking away the mean, all bearings would end as one."""
    item, bearing, mean = graph.items[row], graph.bearings[row], graph.mean_bearing
    inertia = item.inertia
    for axis in range(len(bearing)):
        bearing[axis] = inertia * bearing[axis] + np.float32(pull) * (towards[axis] - mean[axis])
    item.inertia = inertia = np.float32(np.sqrt(dot(bearing, bearing)) + 1e-6)
    for axis in range(len(bearing)):
        bearing[axis] /= inertia
