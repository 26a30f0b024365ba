"""Choosing from the data what the user did not set: the encoder, the window, the clock's rate, the types' weights."""

from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.catalogue import Catalogue
from hypernext_engine.encoders import ENCODERS
from hypernext_engine.errors import InputError
from hypernext_engine.events import DAY, HOUR
from hypernext_engine.profile import EventType, Profile
from hypernext_engine.settings import EncoderName, Settings

FEWEST_EXAMPLES: Final = 20
DEFAULT_ENCODERS: Final[dict[bool, EncoderName]] = {False: "hyperrec", True: "sthgcn"}
"""By whether the catalogue is of places."""
_MOST_TYPES: Final = 24
_REPEAT_SHARE: Final = 0.02
_LONGEST_WINDOW: Final = 1_000_000


def is_target(settings: Settings) -> pl.Expr:
    """Whether an event is of a type to predict."""
    kind = pl.col("type")
    return kind.is_in(settings.target_types) if settings.target_types else ~kind.is_in(settings.hiding_types)


def has_history() -> pl.Expr:
    return ~pl.col("user_id").is_first_distinct()


def affordable_queries(profile: Profile) -> int:
    """How many queries a step of training may score against the whole catalogue."""
    return int(np.clip(3e9 / profile.items, 2000, 40_000))


def choose_profile(events: pl.DataFrame, catalogue: Catalogue, settings: Settings) -> Profile:
    _check(events, settings)
    types = _weigh_types(events, settings)
    events = events.filter(~pl.col("type").is_in(settings.hiding_types))
    facts = catalogue.shelf.facts[: len(catalogue)]
    places = bool(facts["placed"].mean() >= 0.5)
    encoder, per_day = settings.encoder or DEFAULT_ENCODERS[places], _recent_rate(events)
    window = ENCODERS[encoder].window_events(len(events), per_day)
    if settings.window_days:
        window = int(np.clip(settings.window_days * per_day, 10, _LONGEST_WINDOW))
    mean_weight = events.select(
        pl.col("type").replace_strict({t.name: t.weight for t in types}, default=1.0).mean()
    ).item()
    gaps = events.select(pl.col("timestamp").diff().over("user_id")).to_series()
    return Profile(
        encoder=encoder,
        items=len(catalogue),
        users=events["user_id"].n_unique(),
        events_per_day=max(per_day * mean_weight, 20.0),
        window_events=window,
        longest_gap=max(int(gaps.quantile(0.99) or 0), HOUR),
        repeats=_repeat_share(events, settings) >= _REPEAT_SHARE,
        types=types,
        categories=len(catalogue.categories),
        places=places,
        **(_hops(events, catalogue) if places else {}),
    )


def _check(events: pl.DataFrame, settings: Settings) -> None:
    found = events["type"].value_counts(sort=True)["type"].head(_MOST_TYPES).to_list()
    if missing := [name for name in settings.target_types if name not in found]:
        listed = ", ".join(map(repr, filter(None, found))) or "none"
        raise InputError(f"No events have the target type {missing[0]!r}. The types in the data are: {listed}.")
    if both := set(settings.target_types) & set(settings.hiding_types):
        raise InputError(f"The type {min(both)!r} cannot be both a target and one that hides an item.")
    if len({*settings.unseen_types, *settings.hiding_types}) > _MOST_TYPES:
        raise InputError(f"At most {_MOST_TYPES} types can be listed as unseen or hiding.")
    shown = events.filter(~pl.col("type").is_in(settings.hiding_types))
    if (examples := shown.select((is_target(settings) & has_history()).sum()).item()) < FEWEST_EXAMPLES:
        raise InputError(
            f"Too few events to learn from: {examples} of the {len(events)} follow an earlier event by the same user, "
            f"and training needs at least {FEWEST_EXAMPLES}."
        )
    if shown["item_id"].n_unique() < 2:
        raise InputError("All the events are for one item, so there is nothing to choose between.")


def _recent_rate(events: pl.DataFrame) -> float:
    times = events["timestamp"].tail(max(len(events) // 5, 2))
    return float(len(times) / max((times[-1] - times[0]) / DAY, 1.0))


def _weigh_types(events: pl.DataFrame, settings: Settings) -> tuple[EventType, ...]:
    """A type that is not a target weighs as much as its chance of leading to a target event on the same item."""
    target = is_target(settings)
    leads_on = target.cum_sum(reverse=True).over("user_id", "item_id") > 0 if settings.target_types else target
    table = (
        events.with_columns(target=target, weight=leads_on)
        .filter(~pl.col("type").is_in(settings.hiding_types))
        .group_by("type")
        .agg(pl.col("target").first(), pl.col("weight").mean().clip(0.05, 1), count=pl.len())
        .sort("target", "count", "type", descending=True)
        .head(_MOST_TYPES)
    )
    trained = [EventType(name=name, weight=weight, trained=True) for name, weight in table["type", "weight"].rows()]
    named = sorted({*settings.unseen_types, *settings.hiding_types} - set(table["type"]))
    return (*trained, *(EventType(name=name, weight=1, trained=False) for name in named))


def _repeat_share(events: pl.DataFrame, settings: Settings) -> float:
    """The share of target events whose item the user had already seen."""
    sees = ~pl.col("type").is_in(settings.unseen_types)
    seen_before = sees.cum_sum().over("user_id", "item_id") > sees.cast(pl.UInt32)
    return float(events.select(seen_before.filter(is_target(settings)).mean()).item())


def _hops(events: pl.DataFrame, catalogue: Catalogue) -> dict[str, float]:
    recent = events.tail(200_000).sort("user_id", maintain_order=True)
    facts = catalogue.shelf.facts[catalogue.items.rows(recent["item_id"].to_list())]
    usable = recent.select(has_history()).to_series().to_numpy()[1:] & facts["placed"][1:] & facts["placed"][:-1]
    hops = np.linalg.norm(np.diff(facts["point"], axis=0), axis=1)[usable]
    if not (hops > 0).any():
        return {}
    usual, far = np.quantile(hops[hops > 0], [0.5, 0.9]).tolist()
    return {"hop_km": min(max(usual, 0.1), 10.0), "reach_km": min(max(2 * far, 10.0), 50.0)}
