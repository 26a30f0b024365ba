import re
from xml.etree import ElementTree

import polars as pl
import pytest

from hypernext_engine.errors import InputError
from hypernext_engine.events import DAY
from hypernext_training.report import write_report
from hypernext_training.results import Evaluation

MODEL = "<b>model</b>"


def evaluation(events=600, **columns):
    """The model is always right for histories of 300 events or more, and never for shorter ones."""
    number = pl.int_range(events)
    defaults = {
        "user_id": number.cast(pl.String),
        "timestamp": number * DAY // 10,
        "history_length": number,
        "item_popularity": 7,
        "known": True,
        "in_basket": False,
        MODEL: pl.when(number >= 300).then(0),
        "trending": pl.when(number % 10 == 0).then(0),
        "transitions": pl.when(number % 10 == 0).then(2),
    }
    methods = [MODEL, "trending", "transitions"]
    return Evaluation(pl.select(**defaults | columns), methods, 0, dict.fromkeys(methods, 0.25), notes=["<i>a note"])


@pytest.fixture
def page(tmp_path):
    def page(evaluation):
        write_report(evaluation, tmp_path / "report.html")
        return (tmp_path / "report.html").read_text("utf-8")

    return page


def charts(page):
    found = re.findall(r"<h2>(.*?)</h2>.*?(<svg.*?</svg>)", page, re.DOTALL)
    return {title: ElementTree.fromstring(chart) for title, chart in found}


def test_the_plots_show_the_figures(page):
    text = page(evaluation())
    assert "is ahead of the best baseline (trending): NDCG@10 0.500 against 0.100" in text
    plots = charts(text)
    assert list(plots) == ["Against the baselines", "By history length", "By item popularity", "By time since training"]
    widths = [float(bar.get("width")) for bar in plots["Against the baselines"].iter("rect")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 0.2, 0.1], abs=0.001)
    points = [float(hint.text.split()[-1]) for hint in plots["By history length"].find("g").iter("title")]
    assert points == pytest.approx([0, 0, 0, 1, 1, 1], abs=0.02)
    for plot in list(plots.values())[1:]:
        assert sum(int(count) for count in re.findall(r"(\d+) events", " ".join(plot.itertext()))) == 600


def test_a_model_that_loses_is_said_to(page):
    assert "is behind the best baseline" in page(evaluation(trending=0))


def test_baskets_are_shown_apart(page):
    titles = " ".join(charts(page(evaluation(in_basket=pl.int_range(600) % 5 > 0))))
    assert "Next basket" in titles
    assert "Basket completion" in titles


def test_the_page_stands_alone_and_text_stays_text(page):
    text = page(evaluation())
    assert not re.search(r"<script|<link|src=|href=|url\(|<b>|<i>a", text)
    assert "&lt;b&gt;model" in text


def test_one_event_that_nothing_predicts(page):
    assert "is close to the best baseline" in page(evaluation(1, trending=None, transitions=None))


def test_a_place_that_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="Cannot write the report"):
        write_report(evaluation(), tmp_path)
