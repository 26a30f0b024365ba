"""`export`, `recommend` and `embeddings`: the commands that write a table."""

import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from hypernext.cli.options import DataFolder, Storing
from hypernext.files import check_writable, with_store
from hypernext.terminal import say
from hypernext_engine.errors import InputError
from hypernext_service.options import Options

TableFile = Annotated[Path, Option(metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file; text may end in .gz.")]


def export(
    data: DataFolder,
    out: TableFile,
    storing: Storing,
    items_out: Annotated[Path | None, Option(metavar="FILE", help="Also write the catalogue.")] = None,
) -> None:
    """Write every stored event, in a form that `train` reads."""
    from hypernext_service.bulk import export_events
    from hypernext_service.replica import current_recommender
    from hypernext_training.reading import write_events, write_items

    check_writable(out)
    with with_store(Options.load(data=data, **storing)) as options:
        events = export_events(options)
        write_events(events, out)
        say(f"Wrote {len(events):,} events to {out}.")
        if items_out:
            items = current_recommender(options).items()
            write_items(items, items_out)
            say(f"Wrote {len(items):,} items to {items_out}.")


def recommend(
    data: DataFolder,
    out: TableFile,
    storing: Storing,
    k: Annotated[int, Option("--k", "-k", min=1, max=500, help="Items for each user.")] = 10,
    seen: Annotated[Literal["exclude", "include"] | None, Option(help="Items already seen. Default: learnt.")] = None,
    category: Annotated[list[str] | None, Option(metavar="NAME", help="Keep this category; repeat for more.")] = None,
) -> None:
    """Write every user's top items, for e-mail and other batch uses."""
    from hypernext.tables import recommendations
    from hypernext_engine.queries import Query
    from hypernext_service.bulk import histories
    from hypernext_service.replica import current_recommender
    from hypernext_training.reading import write_table

    check_writable(out)
    request = Query(at=time.time_ns() // 1_000_000, k=k, seen=seen, categories=category or None, is_now=True)
    with with_store(Options.load(data=data, **storing)) as options:
        table = recommendations(current_recommender(options), histories(options), request)
    write_table(table, out)
    say(f"Wrote {len(table):,} rows for {table['user_id'].n_unique():,} users to {out}.")


def embeddings(
    data: DataFolder, out: Annotated[Path, Option(metavar="FILE", help="A .parquet file.")], storing: Storing
) -> None:
    """Write each item's static and dynamic vectors."""
    from hypernext.tables import item_vectors
    from hypernext_service.replica import current_recommender
    from hypernext_training.reading import write_table

    check_writable(out)
    if out.suffix.lower() != ".parquet":
        raise InputError(f"Vectors are written as Parquet. End the name of {out} in .parquet.")
    with with_store(Options.load(data=data, **storing)) as options:
        table = item_vectors(current_recommender(options))
    write_table(table, out)
    say(f"Wrote the vectors of {len(table):,} items to {out}.")
