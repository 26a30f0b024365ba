import json

from hypernext_training.reading import write_events


def test_json_is_alone_on_standard_output_and_the_report_is_written(hypernext, shop_dataset, tmp_path):
    write_events(shop_dataset.events[:1500], tmp_path / "past.csv")
    write_events(shop_dataset.events[1500:1800], tmp_path / "test.csv")
    options = ["--test", "test.csv", "--no-blend", "--max-epochs", 1, "--encoder", "hyperrec", "--keep-order"]

    outcome = hypernext("evaluate", "past.csv", *options, "--json", "--report", "report.html")

    assert outcome.code == 0
    figures = json.loads(outcome.out)
    assert figures["served"] == "hyperrec"
    assert list(figures["all"]["methods"]) == ["hyperrec", "trending", "own history", "transitions"]
    assert 200 < figures["all"]["events"] <= 300
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_all_encoders_are_compared_in_one_table(hypernext, shop_dataset, tmp_path):
    write_events(shop_dataset.events[:1200], tmp_path / "events.csv")

    outcome = hypernext("evaluate", "events.csv", "--encoder", "all", "--no-blend", "--max-epochs", 1, "--json")

    assert outcome.code == 0
    assert {"hyperrec", "tgsrec", "sthgcn", "trending"} <= json.loads(outcome.out)["all"]["methods"].keys()
