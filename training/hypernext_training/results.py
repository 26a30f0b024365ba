"""What an evaluation found, as tables and as JSON."""

from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

import polars as pl
from rich.box import SIMPLE_HEAD
from rich.table import Table

from hypernext_training.metrics import summarise

PRINTED: Final = {"hit@1": "Hit@1", "hit@10": "Hit@10", "ndcg@10": "NDCG@10", "mrr": "MRR"}
_ALL: Final = "all"
TITLES: Final = {
    _ALL: "All scored events",
    "known_items": "Events whose item was known at training",
    "next_basket": "Next basket: the first item of a new one",
    "basket_completion": "Basket completion: a further item of the same one",
}


class Cost(NamedTuple):
    training_seconds: float
    request_seconds: float


@dataclass(frozen=True)
class Evaluation:
    scored: pl.DataFrame
    """A row for each scored event, with each method's rank of its item: from 0, and null beyond the top hundred."""
    methods: list[str]
    """The models, with what is served first, and then the baselines."""
    trained_until: int
    coverage: dict[str, float] = field(default_factory=dict)
    """The share of the catalogue that appeared in any top ten."""
    costs: dict[str, Cost] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def parts(self) -> dict[str, pl.DataFrame]:
        parts, in_basket = {_ALL: self.scored}, self.scored["in_basket"]
        if not self.scored["known"].all():
            parts["known_items"] = self.scored.filter("known")
        if 2 * in_basket.sum() > len(in_basket):
            parts |= {"next_basket": self.scored.filter(~in_basket), "basket_completion": self.scored.filter(in_basket)}
        return parts

    def as_json(self) -> dict[str, Any]:
        def figures(part: pl.DataFrame, method: str) -> dict[str, Any]:
            return {name: estimate._asdict() for name, estimate in summarise(part, method).items()}

        parts = {
            name: {"events": len(part), "methods": {method: figures(part, method) for method in self.methods}}
            for name, part in self.parts().items()
        }
        costs = {method: cost._asdict() for method, cost in self.costs.items()}
        return {"served": self.methods[0], **parts, "coverage": self.coverage, "costs": costs, "notes": self.notes}

    def tables(self) -> list[Table]:
        return [self._table(name, part) for name, part in self.parts().items()]

    def _table(self, name: str, part: pl.DataFrame) -> Table:
        compares = name == _ALL and len(self.costs) > 1
        printed = {"ndcg@10": "NDCG@10", "hit@10": "Hit@10"} if compares else PRINTED
        headers = [*printed.values(), *["Coverage"] * (name == _ALL), *["Training", "Request"] * compares]
        title = f"{TITLES[name]} ({len(part):,}), with 95% intervals"
        table = Table("", *headers, title=title, title_justify="left", box=SIMPLE_HEAD, collapse_padding=True)
        for method in self.methods:
            estimates = [summarise(part, method)[metric] for metric in printed]
            cells = [f"{value:.4f}±{(high - low) / 2:.3f}".replace("±0", "±") for value, low, high in estimates]
            if name == _ALL:
                cells.append(f"{self.coverage[method]:.0%}")
            if compares and (cost := self.costs.get(method)):
                cells += f"{cost.training_seconds:.0f} s", f"{cost.request_seconds * 1000:.2f} ms"
            table.add_row(method, *cells, style="bold" if method in self.costs else None)
        return table
