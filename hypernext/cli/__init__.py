"""The `hypernext` command. Each command imports what it needs when it runs, so that serving never loads torch."""

import gc
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from hypernext.cli import exporting, lifecycle, serving, training
from hypernext.cli.groups import with_groups
from hypernext.terminal import mistakes_explained, results, say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    serving.up,
    training.train,
    training.evaluate,
    serving.import_,
    serving.serve,
    lifecycle.retrain,
    exporting.export,
    exporting.recommend,
    exporting.embeddings,
):
    app.command(command.__name__.rstrip("_"))(with_groups(command))
app.add_typer(lifecycle.models, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"hypernext {version('hypernext')}", to=results)
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release.")
    ] = False,
) -> None:
    """Next-item and next-place recommendations, from an event file to a live service. Start with `hypernext up`."""


def main() -> None:
    # An exception in place of sudden death, so that drafts are removed and child processes end.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with mistakes_explained():
        try:
            app(prog_name="hypernext")
        finally:
            gc.freeze()  # Spares the exit several walks over all the libraries' objects.
