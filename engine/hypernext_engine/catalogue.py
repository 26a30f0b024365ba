"""The items: their descriptions for answers, and their arrays for filters and evidence."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final, NamedTuple, Self

import numpy as np
import orjson
from numba.extending import register_jitable

from hypernext_engine.arrays import grown
from hypernext_engine.compiled import Array
from hypernext_engine.geography import to_point
from hypernext_engine.items import Item
from hypernext_engine.listings import relisted
from hypernext_engine.vocabulary import UNKNOWN, Index, Vocabulary
from hypernext_engine.zones import offset_changes

FACTS: Final = np.dtype([("point", "f4", 3), ("category", "i4"), ("zone", "i2"), ("placed", "?"), ("hidden", "?")])
"""`category` is the first of the item's categories. All zeros describe an item that only events have named."""


class Shelf(NamedTuple):
    """The catalogue as compiled code reads it."""

    size: int
    rows: Index
    facts: Array
    categories: Array
    """[item, its categories], numbered from 1 and padded with 0."""
    listings: Array
    zones: Array


@register_jitable  # type: ignore[untyped-decorator]
def trained_category(category: Any, trained: int) -> Any:
    """A category that is newer than the model counts as none. For a number or an array."""
    return category * (category < trained)


class Catalogue:
    def __init__(self, timezone: str, ids: Iterable[str] = ()) -> None:
        self.items = Vocabulary()
        self.categories = Vocabulary([""])
        self.descriptions: dict[int, Item] = {}
        self._zones = Vocabulary([timezone])
        zones = offset_changes(timezone)[None].copy()
        categories, listings = np.zeros((0, 1), np.int32), np.zeros(0, np.int64)
        self.shelf = Shelf(0, self.items.index, np.zeros(0, FACTS), categories, listings, zones)
        self.register(list(ids))

    def __len__(self) -> int:
        return len(self.items)

    def register(self, ids: list[str]) -> Array:
        """The ids' rows, with new rows for those that had none."""
        rows, size = self.items.add(ids), len(self.items)
        facts, categories = grown(self.shelf.facts, size), grown(self.shelf.categories, size)
        self.shelf = self.shelf._replace(size=size, rows=self.items.index, facts=facts, categories=categories)
        return rows

    def put(self, items: Iterable[Item]) -> None:
        latest = list({item.item_id: item for item in items}.values())
        rows = self.register([item.item_id for item in latest])
        self.descriptions.update(zip(rows.tolist(), latest, strict=True))

        counts = np.array([len(item.categories) for item in latest], np.int64)
        categories = self.shelf.categories
        if (missing := counts.max(initial=0) - categories.shape[1]) > 0:
            categories = np.pad(categories, ((0, 0), (0, missing)))
        listed = np.zeros((len(latest), categories.shape[1]), np.int32)
        names = [name for item in latest for name in item.categories]
        listed[np.arange(categories.shape[1]) < counts[:, None]] = self.categories.add(names)
        listings = relisted(self.shelf.listings, rows, categories[rows], listed)
        categories[rows] = listed

        facts = np.zeros(len(latest), FACTS)
        facts["category"] = listed[:, 0]
        facts["hidden"] = [not item.available for item in latest]
        facts["zone"] = self._zones.add([item.timezone or self._zones.ids[0] for item in latest])
        for position, item in enumerate(latest):
            if item.latitude is not None and item.longitude is not None:
                facts["point"][position], facts["placed"][position] = to_point(item.latitude, item.longitude), True
        self.shelf.facts[rows] = facts
        zones = np.stack([offset_changes(name) for name in self._zones.ids])
        self.shelf = self.shelf._replace(categories=categories, listings=listings, zones=zones)

    def get(self, item_id: str) -> Item | None:
        row = int(self.items.rows([item_id])[0])
        return None if row == UNKNOWN else self.descriptions.get(row, Item(item_id))

    def save(self, folder: Path) -> None:
        items = [tuple(item) for item in self.descriptions.values()]
        content = {"ids": self.items.ids, "categories": self.categories.ids, "items": items}
        (folder / "catalogue.json").write_bytes(orjson.dumps(content))

    @classmethod
    def load(cls, folder: Path, timezone: str) -> Self:
        content = orjson.loads((folder / "catalogue.json").read_bytes())
        catalogue = cls(timezone, content["ids"])
        catalogue.categories.add(content["categories"])
        catalogue.put(Item(item_id, title, tuple(names), *rest) for item_id, title, names, *rest in content["items"])
        return catalogue
