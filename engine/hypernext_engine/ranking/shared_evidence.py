"""What other users' events say: evidence spread from the user's latest items to the items linked with them."""

import math
from typing import Final

import numpy as np

from hypernext_engine.compiled import Array, dot, helper
from hypernext_engine.events import DAY, HOUR
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import YEARS, Graph
from hypernext_engine.graph.transitions import link_factors, simultaneity
from hypernext_engine.prefetching import prefetch
from hypernext_engine.ranking.workspace import MOST_SOURCES, Workspace

RECENT: Final = MOST_SOURCES // 2
"""The user's latest events that evidence spreads from. As many again may be of weak types."""
_LOOKBACK: Final = 500


@helper
def find_sources(space: Workspace, graph: Graph, steps: Array, at: int) -> None:
    count = strong = weak = 0
    age, near, popularity = 0.0, 1.0, popularity_factor(graph, YEARS)
    for back in range(min(len(steps), _LOOKBACK)):
        step = steps[-1 - back]
        kind = graph.types[step.type]
        if strong == RECENT:
            break
        if kind.hides or (weak == RECENT and not step.strong):
            continue
        place = 0
        while place < count and (space.sources[place].row != step.item or space.sources[place].group != kind.group):
            place += 1
        source, weight, elapsed = space.sources[place], 1.0 if step.strong else kind.weight, max(0, at - step.time)
        if place == count:
            source.row, source.group, count = step.item, kind.group, count + 1
            source.any = source.near = source.last = source.in_session = source.before_session = 0
            source.by_time = source.just_now = source.slowly = 0
        slowly = weight / (1 + age / 8)
        source.any += weight
        source.near += weight * near
        source.last += step.strong and not strong
        source.in_session += weight * (elapsed < HOUR)
        source.before_session += slowly * (elapsed >= HOUR)
        source.by_time += weight / (1 + elapsed / (30 * DAY))
        source.just_now += weight * simultaneity(elapsed)
        source.slowly += slowly
        age, near = age + weight, near * (1 - 0.2 * weight)
        strong, weak = strong + step.strong, weak + (not step.strong)

    space.progress[0].sources = count
    for source in space.sources[:count]:
        prefetch(graph.neighbours[source.row, : graph.items[source.row].links])
        prefetch(graph.links[source.row, : graph.items[source.row].links])
        lasting, recent = link_factors(graph, source.row)
        share = 100 / math.sqrt(graph.items[source.row].popularity[YEARS] * popularity + 1)
        source.recent, share = source.near * share * recent, share * lasting
        source.any, source.near, source.last = source.any * share, source.near * share, source.last * share
        source.in_session, source.before_session = source.in_session * share, source.before_session * share
        source.by_time, source.just_now = source.by_time * share, source.just_now * share


@helper
def score_links(space: Workspace, graph: Graph, sources: int) -> int:
    """Give each linked item one rough score in `link_scores`, list those items in `met`, and return their number."""
    count, scores, met = 0, space.link_scores, space.met
    for source in space.sources[: min(sources, space.progress[0].sources)]:
        links, neighbours = graph.links[source.row], graph.neighbours[source.row]
        forward, backward = source.near, np.float32(0.5) * source.near
        recent = source.recent
        together = np.float32(0.2) * source.near + np.float32(0.01) * source.any
        for place in range(graph.items[source.row].links):
            link, row = links[place], np.uint32(neighbours[place])
            score = forward * link.forward + backward * link.backward + recent * link.recent + together * link.together
            met[np.uint32(count)], before = row, scores[row]
            count += before == 0
            scores[row] = before + score + np.float32(1e-9)
    return count


@helper
def count_links(space: Workspace, graph: Graph) -> None:
    hits = space.met
    for source in space.sources[: space.progress[0].sources]:
        links, neighbours, count = graph.links[source.row], graph.neighbours[source.row], 0
        for place in range(graph.items[source.row].links):  # In two passes, as the branch would be a coin toss.
            hits[np.uint32(count)] = place
            count += space.marks[np.uint32(neighbours[place])] > 0
        for place in hits[:count]:
            link, own = links[place], space.evidence[np.uint32(space.marks[np.uint32(neighbours[place])] - 1)]
            either, together = link.forward + np.float32(0.5) * link.backward, source.any * link.together
            own.forward += source.near * link.forward
            own.backward += source.near * link.backward
            own.recent += source.recent * link.recent
            own.last_forward += source.last * link.forward
            own.last_backward += source.last * link.backward
            own.in_session += source.in_session * either
            own.before_session += source.before_session * either
            own.by_time += source.by_time * either
            own.linked += np.float32(1)
            own.together += together
            own.together_near += source.near * link.together
            own.together_squares += together * together
            own.at_once += source.just_now * link.at_once
            own.at_once_near += source.near * link.at_once
            own.type_links[source.group] += source.near * either


@helper
def compare_bearings(space: Workspace, graph: Graph) -> None:
    heading = space.columns[0, : graph.bearings.shape[1]]
    for axis in range(len(heading)):
        heading[axis] = 0
    for source in space.sources[: space.progress[0].sources]:
        bearing, weight = graph.bearings[source.row], source.slowly
        for axis in range(len(heading)):
            heading[axis] += weight * bearing[axis]
    length = math.sqrt(dot(heading, heading)) + 1e-9
    for place in range(space.progress[0].candidates):
        cosine = dot(heading, graph.bearings[space.candidates[place]]) / length
        space.evidence[place].bearing = (1 + cosine) ** 6  # So that its logarithm is near linear in the cosine.


@helper
def compare_eras(space: Workspace, graph: Graph) -> None:
    """How near each candidate's first event was to those of the user's items: things launched together go together."""
    clock, count = graph.clock[0], space.progress[0].candidates
    ages, sums, scale = space.columns[0, :count], space.columns[1, :count], 1 / (3 * clock.per_day)
    for place in range(count):
        ages[place], sums[place] = (clock.now - graph.items[space.candidates[place]].born) * scale, 0
    for source in space.sources[: space.progress[0].sources]:
        age, weight = np.float32((clock.now - graph.items[source.row].born) * scale), np.float32(10) * source.slowly
        for place in range(count):
            sums[place] += weight / (np.float32(1) + abs(ages[place] - age))
    for place in range(count):
        space.evidence[place].same_era = sums[place]
