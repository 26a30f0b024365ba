"""`up`, `import` and `serve`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from hypernext.cli.options import DataFolder, EventsFile, ItemsFile, Reading, Serving, Storing, Training
from hypernext.files import with_store
from hypernext.preparation import load, prepare
from hypernext.processes import run_apart
from hypernext.sources import Files, Sample
from hypernext.terminal import results, say
from hypernext_engine.errors import InputError
from hypernext_service.listening import bind
from hypernext_service.local_redis import with_redis
from hypernext_service.options import Options


def up(
    settings: Training,
    serving: Serving,
    reader: Reading,
    events: Annotated[Path | None, Argument(metavar="EVENTS", help="Your events. Default: a sample.")] = None,
    items: ItemsFile = None,
    sample: Annotated[Literal["shop", "city"] | None, Option(help="Which sample to generate. Default: shop.")] = None,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="HYPERNEXT_DATA", help="The data folder. Default: data/NAME, after the input."),
    ] = None,
    stay: Annotated[bool, Option("--serve/--no-serve", help="Serve, or stop once trained and loaded.")] = True,
) -> None:
    """Train, start a local Redis, load the histories and serve.

    Started again with the same input and settings, it trains nothing and keeps what was posted.
    """
    if events and sample:
        raise InputError("Give an event file or --sample, not both.")
    if items and not events:
        raise InputError("--items describes the items of an event file. Name that file too.")
    source = Files(events, items, reader.in_zone(settings.timezone)) if events else Sample(sample or "shop")
    options = Options.load(data=data or Path("data", source.name), **serving)
    if stay:
        options.check_exposure()
        bind(options).close()  # A taken port is better found before training than after.
    if failure := run_apart(partial(prepare, source, settings, options, folder_was_named=data is not None)):
        raise Exit(failure)
    if stay:
        _serve(options, user="USER_ID" if events else "u1")


def import_(
    events: EventsFile,
    storing: Storing,
    reader: Reading,
    items: ItemsFile = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="Use the local Redis of this data folder.")] = None,
) -> None:
    """Load past events into the users' histories. Safe to repeat."""
    options = Options.load(data=data, **storing)
    if options.redis is None and options.data is None:
        raise InputError("Say where the events go: --redis URL, or --data DIR for that folder's local Redis.")
    dataset = reader.read(events, items)
    with with_redis(options) as options:
        load(dataset, options)


def serve(data: DataFolder, serving: Serving) -> None:
    """Serve the active model version of a data folder.

    Each option is also an environment variable: HYPERNEXT_PORT for --port, and so on.
    """
    _serve(Options.load(data=data, **serving))


def _serve(options: Options, user: str = "USER_ID") -> None:
    from hypernext_engine.recommender import Recommender, is_compiled
    from hypernext_service import server
    from hypernext_service.registry import Registry

    version = Registry(options.folder).active()
    # Compiled here, the compiler's 200 MB would stay for good, and every worker would repeat the work.
    if not is_compiled(version) and (failure := run_apart(partial(Recommender.load, version), "Compiling")):
        raise Exit(failure)
    with with_store(options) as options:
        server.serve(options, partial(_welcome, options, user))


def _welcome(options: Options, user: str, url: str) -> None:
    key = ' -H "Authorization: Bearer $HYPERNEXT_API_KEY"' if options.api_key else ""
    request = shlex.quote(f"{url}/v1/recommendations?user_id={user}&k=3")
    say(f"\nServing {options.data} at {url}. Open that in a browser, or try:\n\n  curl{key} {request}\n", to=results)
