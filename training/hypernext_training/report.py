"""An evaluation as one HTML page that loads nothing else."""

from collections.abc import Sequence
from html import escape
from itertools import cycle, pairwise
from pathlib import Path
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.errors import InputError
from hypernext_engine.events import DAY, HOUR
from hypernext_training import charts
from hypernext_training.baselines import BASELINES
from hypernext_training.charts import Series
from hypernext_training.metrics import Estimate, summarise
from hypernext_training.results import PRINTED, TITLES, Evaluation

METRIC: Final = "ndcg@10"
GROUPS: Final = 6
MODEL_COLOURS: Final = ("#6159f0", "#0f9d8a", "#d9458b", "#2b93e0", "#8f5bd6", "#5a9e2f")
BASELINE_COLOURS: Final = ("#8a91a5", "#b58a5a", "#d98a0b")
STYLE: Final = """
:root { color-scheme: light dark; --ink: light-dark(#1b1e2b, #e8eaf2); --soft: light-dark(#5f667a, #9aa2b8);
        --line: light-dark(#e3e5ee, #2a2f3d); }
body { max-width: 800px; margin: 40px auto; padding: 0 20px; color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
h1 { margin-bottom: 4px; letter-spacing: -0.02em; }
h2 { margin: 40px 0 2px; font-size: 18px; }
p { margin: 0 0 14px; color: var(--soft); }
p.verdict { color: var(--ink); font-size: 18px; }
figure { margin: 0 0 14px; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: 6px 10px; border-bottom: 1px solid var(--line); text-align: right; vertical-align: top; }
th:first-child { padding-left: 0; text-align: left; }
tbody th { font-weight: 500; }
small { display: block; color: var(--soft); font-size: 11px; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-bottom: 8px; font-size: 13px; }
.legend i { display: inline-block; width: 18px; margin-right: 6px; border-top: 3px; vertical-align: middle; }
"""

Groups = list[tuple[str, pl.DataFrame]]
"""Labelled parts of the scored events."""


def write_report(evaluation: Evaluation, path: Path) -> None:
    try:
        path.write_text(_page(evaluation), "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}.") from error


def _page(evaluation: Evaluation) -> str:
    scored, series = evaluation.scored, _series(evaluation.methods)
    age = scored["timestamp"] - evaluation.trained_until
    unit, span = ("days", DAY) if (age >= GROUPS * DAY).any() else ("hours", HOUR)
    breakdowns = [
        (
            "By history length",
            "How many events the user had before the one that was predicted.",
            _ranges(scored, scored["history_length"]),
        ),
        (
            "By item popularity",
            "How many events the predicted item had. The left shows new and niche items.",
            _ranges(scored, scored["item_popularity"]),
        ),
        (
            "By time since training",
            f"In {unit} after the last event of training. A line that falls is a model going stale.",
            _ranges(scored, age // span),
        ),
    ]
    sections = [_breakdown(title, note, groups, series) for title, note, groups in breakdowns]
    sections += [
        f"<h2>{TITLES[name]}</h2>\n<p>{len(part):,} events.</p>\n<figure>{_bars(part, series)}</figure>\n"
        for name, part in list(evaluation.parts().items())[1:]
    ]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hypernext evaluation</title>
<style>{STYLE}{charts.STYLE}</style>
<h1>Evaluation</h1>
<p>{len(scored):,} events by {scored["user_id"].n_unique():,} users were replayed in time order. Each was predicted from
earlier events alone, out of the whole catalogue.</p>
<p class="verdict">{escape(_verdict(_headlines(scored, series)))}</p>
{"".join(f"<p>{escape(note)}</p>" for note in evaluation.notes)}
<h2>Against the baselines</h2>
<p>The plots show {PRINTED[METRIC]}, which is 1 if the right item always comes first and 0 if it is never in the top
ten. Thin lines and small figures are 95% intervals. Coverage is the share of the catalogue that reached any top
ten.</p>
<figure>{_bars(scored, series)}</figure>
<figure>{_table(evaluation)}</figure>
{"".join(sections)}
</html>
"""


def _series(methods: Sequence[str]) -> list[Series]:
    colours = {False: cycle(MODEL_COLOURS), True: cycle(BASELINE_COLOURS)}
    return [Series(name, next(colours[name in BASELINES]), name in BASELINES) for name in methods]


def _verdict(estimates: dict[Series, Estimate]) -> str:
    model = next(iter(estimates))
    rival = max((each for each in estimates if each.dashed), key=lambda each: estimates[each].value)
    ours, theirs = estimates[model], estimates[rival]
    relation = "is ahead of" if ours.low > theirs.high else "is behind" if ours.high < theirs.low else "is close to"
    figures = f"{PRINTED[METRIC]} {ours.value:.3f} against {theirs.value:.3f}"
    return f"The model ({model.name}) {relation} the best baseline ({rival.name}): {figures}."


def _headlines(scored: pl.DataFrame, series: list[Series]) -> dict[Series, Estimate]:
    return {each: summarise(scored, each.name)[METRIC] for each in series}


def _bars(scored: pl.DataFrame, series: list[Series]) -> str:
    return charts.bar_chart(_headlines(scored, series))


def _table(evaluation: Evaluation) -> str:
    rows = []
    for method in evaluation.methods:
        estimates = summarise(evaluation.scored, method)
        cells = ["{:.3f}<small>{:.3f} to {:.3f}</small>".format(*estimates[metric]) for metric in PRINTED]
        cells.append(f"{evaluation.coverage[method]:.0%}")
        rows.append(f"<tr><th>{escape(method)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    header = "".join(f"<th>{name}</th>" for name in ("Method", *PRINTED.values(), "Coverage"))
    return f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _ranges(scored: pl.DataFrame, values: pl.Series) -> Groups:
    """Ranges of whole numbers that hold about as many events each."""
    numbers = values.to_numpy().astype(np.int64)
    starts = np.unique(np.quantile(numbers, np.arange(GROUPS) / GROUPS, method="lower")).tolist()
    return [
        (f"{start:,}" + f" to {end - 1:,}" * (end - 1 > start), scored.filter((start <= numbers) & (numbers < end)))
        for start, end in pairwise([*starts, int(numbers.max()) + 1])
    ]


def _breakdown(title: str, note: str, groups: Groups, series: list[Series]) -> str:
    lines = {each: [summarise(part, each.name)[METRIC] for _, part in groups] for each in series}
    chart = charts.line_chart([(label, f"{len(part):,} events") for label, part in groups], lines)
    legend = "".join(
        f'<span><i style="border-top: 3px {"dotted" if dashed else "solid"} {colour}"></i>{escape(name)}</span>'
        for name, colour, dashed in series
    )
    return f'<h2>{title}</h2>\n<p>{note}</p>\n<div class="legend">{legend}</div>\n<figure>{chart}</figure>\n'
