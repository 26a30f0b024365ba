"""STHGCN's inputs, from the two-stage sampler: first the linked trajectories, then each trajectory's check-ins.

The user's own trajectories come from their history. Other users' come from the index, with their first-layer vectors
cached in the dynamic table.
"""

from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.catalogue import Shelf, trained_category
from hypernext_engine.compiled import Array, Record, helper, steady_kernel
from hypernext_engine.encoders.base import Change, Closing, Encoder, Inputs
from hypernext_engine.encoders.own_visits import OwnVisits
from hypernext_engine.encoders.packing import pack
from hypernext_engine.encoders.trajectories import (
    INDEXED,
    LONGEST,
    PER_PLACE,
    SUMMARY,
    TrajectoryIndex,
    add_to_index,
    collect_ended,
    find_similar,
    summarise,
    trajectory_start,
)
from hypernext_engine.events import DAY, HOUR
from hypernext_engine.geography import distance_km
from hypernext_engine.graph.state import Graph
from hypernext_engine.parsing import STEP, Histories, clipped_gap
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings
from hypernext_engine.vocabulary import find_rows

ABSENT: Final = -1.0
"""The hours of a link that does not exist."""


class CheckIns(NamedTuple):
    """Packed trajectories, as [row, check-in]. Hours and kilometres are from the trajectory's last check-in."""

    places: Array
    categories: Array
    week_hours: Array
    trajectories: Array
    """Numbered from 1."""
    hours: Array
    kilometres: Array


class Links(NamedTuple):
    """[query, link]. Hours and kilometres are between the trajectories' means."""

    targets: Array
    hours: Array
    kilometres: Array


class STHGCNInputs(Encoder):
    def __init__(self, profile: Profile, settings: Settings, users: Array, types: Array) -> None:
        super().__init__(profile, settings, users, types)
        self.state = TrajectoryIndex.empty()._asdict()

    @staticmethod
    def window_events(events: int, events_per_day: float) -> int:
        """About a day, as a trajectory's end is only known a day later anyway."""
        return int(np.clip(events_per_day, 200, Encoder.window_events(events, events_per_day)))

    @property
    def index(self) -> TrajectoryIndex:
        return TrajectoryIndex(**self.state)

    def dynamic_rows(self, items: int) -> int:
        self.state["by_place"] = grown(self.state["by_place"], items)
        return 1 + INDEXED

    def encode_inputs(self, histories: Histories, shelf: Shelf) -> Inputs:
        section, steps, queries = self.settings.sthgcn, histories.steps, len(histories.stops)
        spans, began = np.zeros((queries, 1 + section.own_links * section.links), np.int64), np.empty(queries, np.int64)
        _split_histories(histories, spans, began)
        distinct, first_use, own = np.unique(spans, return_index=True, return_inverse=True)
        stops, lengths = np.divmod(distinct, LONGEST + 1)
        owners = histories.users[first_use // spans.shape[1]]
        inputs, summaries = self._trajectories(steps, stops - lengths, stops, owners, shelf)

        own_links, other_links = _no_links(queries, spans.shape[1]), _no_links(queries, section.other_links)
        own_links.targets[:] = own
        scratch, longest = np.empty((2, LONGEST * PER_PLACE), np.int64), self.profile.longest_gap
        _link_own(spans, summaries, longest, own_links)
        _link_others(self.index, steps, spans, own, summaries, began, section.jaccard, longest, other_links, scratch)
        ended = (histories.at - steps["time"][histories.stops - 1] > DAY).astype(np.int64)
        return {
            **inputs,
            **OwnVisits.of(histories, section.own_check_ins, shelf, self.profile.categories, longest)._asdict(),
            **{f"own_{name}": array for name, array in own_links._asdict().items()},
            **{f"other_{name}": array for name, array in other_links._asdict().items()},
            "lasts": (inputs["firsts"] + lengths - 1)[own[:, 0]],
            "ended": ended,
        }

    def item_inputs(self, rows: Array, shelf: Shelf) -> Inputs:
        categories = shelf.facts["category"][rows].astype(np.int64)
        return {"places": rows, "categories": trained_category(categories, self.profile.categories)}

    def close(self, graph: Graph, shelf: Shelf) -> Closing:
        waiting = int((graph.users["count"] - graph.users["indexed"]).sum())
        steps, bounds, owners = np.zeros(waiting, STEP), np.zeros(waiting + 1, np.int64), np.empty(waiting, np.int64)
        count = collect_ended(graph, shelf, steps, bounds, owners)
        if not count:
            return Closing({}, 0, {})
        order = np.argsort(steps["time"][bounds[1 : count + 1] - 1], kind="stable")[-INDEXED:]
        starts, stops = bounds[order], bounds[order + 1]
        inputs, summaries = self._trajectories(steps, starts, stops, owners[order], shelf)
        return Closing(inputs, len(order), {"steps": steps, "starts": starts, "stops": stops, "summaries": summaries})

    def commit(self, closing: Closing) -> Change:
        sources = np.arange(closing.size)
        rows = 1 + (self.index.added[0] + 1 + sources) % INDEXED
        if closing.size:
            add_to_index(self.index, *(closing.facts[name] for name in ("steps", "starts", "stops", "summaries")))
        return Change(rows, sources, items=sources[:0])

    def reassign(self, users: list[int], heir: int) -> Array:
        theirs = np.flatnonzero(np.isin(self.index.summaries["owner"], users))
        self.index.summaries["owner"][theirs] = heir
        if heir or not len(theirs):
            return theirs[:0]
        self.index.summaries[theirs] = np.zeros(1, SUMMARY)
        numbers = self.index.by_place
        numbers[np.isin(numbers % INDEXED, theirs)] = 0
        return 1 + theirs

    def _trajectories(
        self, steps: Array, starts: Array, stops: Array, owners: Array, shelf: Shelf
    ) -> tuple[Inputs, Array]:
        summaries = np.zeros(len(starts), SUMMARY)
        summaries["owner"] = owners
        summarise(steps, starts, stops, shelf, summaries)
        offsets, shape = pack(stops - starts)
        check_ins = CheckIns(*np.zeros((4, *shape), np.int64), *np.zeros((2, *shape), np.float32))
        users = find_rows(self.users, owners) + 1
        _fill_check_ins(steps, starts, stops, offsets, shelf, self.profile.categories, check_ins)
        return {**check_ins._asdict(), "firsts": offsets, "users": users}, summaries


def _no_links(queries: int, links: int) -> Links:
    shape = queries, links
    return Links(np.zeros(shape, np.int64), np.full(shape, ABSENT, np.float32), np.zeros(shape, np.float32))


@steady_kernel
def _split_histories(histories: Histories, spans: Array, began: Array) -> None:
    """Each query's open trajectory and then its earlier ones, as stop * (LONGEST + 1) + length. The open one repeats
    where there are no more."""
    for query in range(len(spans)):
        first, stop = histories.starts[query], histories.stops[query]
        for link in range(spans.shape[1]):
            if stop == first:
                spans[query, link] = spans[query, 0]
                continue
            start = trajectory_start(histories.steps, first, stop)
            spans[query, link] = stop * (LONGEST + 1) + min(stop - start, LONGEST)
            if link == 0:
                began[query] = histories.steps[start].time
            stop = start


@steady_kernel
def _fill_check_ins(
    steps: Array,
    starts: Array,
    stops: Array,
    offsets: Array,
    shelf: Shelf,
    categories: int,
    out: CheckIns,
) -> None:
    for number in range(len(starts)):
        last = steps[stops[number] - 1]
        row, left = divmod(offsets[number], out.places.shape[1])
        for position, step in enumerate(steps[starts[number] : stops[number]]):
            here, end, token = shelf.facts[step.item], shelf.facts[last.item], left + position
            out.places[row, token] = step.item
            out.categories[row, token] = trained_category(here.category, categories)
            out.week_hours[row, token], out.trajectories[row, token] = step.minute // 60, 1 + number
            out.hours[row, token] = max(0, last.time - step.time) / HOUR
            out.kilometres[row, token] = distance_km(here.point, end.point) if here.placed and end.placed else 0


@helper
def _measure_link(own: Record, other: Record, longest: int, links: Links, query: int, link: int) -> None:
    links.hours[query, link] = clipped_gap(own.time - other.time, longest) / HOUR
    links.kilometres[query, link] = distance_km(own.point, other.point) if own.placed and other.placed else 0


@steady_kernel
def _link_own(spans: Array, summaries: Array, longest: int, links: Links) -> None:
    for query in range(len(spans)):
        for link in range(spans.shape[1]):
            if link == 0 or spans[query, link] != spans[query, 0]:
                own, other = summaries[links.targets[query, 0]], summaries[links.targets[query, link]]
                _measure_link(own, other, longest, links, query, link)


@steady_kernel
def _link_others(
    index: TrajectoryIndex,
    steps: Array,
    spans: Array,
    own: Array,
    summaries: Array,
    began: Array,
    threshold: float,
    longest: int,
    links: Links,
    scratch: Array,
) -> None:
    for query in range(len(spans)):
        stop, length = divmod(spans[query, 0], LONGEST + 1)
        summary, found = summaries[own[query, 0]], links.targets[query]
        for link in range(
            find_similar(index, steps[stop - length : stop], summary, began[query], threshold, found, scratch)
        ):
            _measure_link(summary, index.summaries[found[link]], longest, links, query, link)
            found[link] += 1
