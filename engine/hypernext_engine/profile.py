"""What the trainer chose from the data. A model version's manifest holds it."""

from hypernext_engine.settings import EncoderName, Section


class EventType(Section):
    name: str
    weight: float
    """What one such event adds to the shared counts."""
    trained: bool
    """False for a type that only the settings name."""


class Profile(Section):
    encoder: EncoderName
    items: int
    users: int
    events_per_day: float
    """The recent rate, which turns days into the graph's clock."""
    window_events: int
    longest_gap: int
    """Gaps between a user's events are clipped to so many milliseconds."""
    repeats: bool
    """Whether users come back to items, and so whether seen items are recommended by default."""
    types: tuple[EventType, ...]
    """The commonest target type first."""
    categories: int
    places: bool
    hop_km: float = 2.0
    """The usual distance between two check-ins."""
    reach_km: float = 30.0
    """The distance that few hops exceed."""
