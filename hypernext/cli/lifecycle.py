"""`retrain` and `models`."""

import json
import sys
import time
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Final

from pydantic import TypeAdapter
from rich.table import Column, Table
from typer import Argument, BadParameter, Option, Typer

from hypernext.cli.options import DataFolder, Storing, TrainingDevice
from hypernext.files import with_store
from hypernext.processes import run_apart
from hypernext.terminal import describe_version, results, say
from hypernext_engine.errors import ModelError
from hypernext_engine.settings import Device
from hypernext_service.options import Options, Seconds
from hypernext_service.registry import Registry

REJECTED: Final = 3
"""The exit code of a retraining that ran well and left the active version in place."""

models = Typer(no_args_is_help=True, help="List the model versions, choose one, or undo the last choice.")


def _seconds(text: str) -> int:
    try:
        return TypeAdapter(Seconds).validate_python(text)
    except ValueError:
        raise BadParameter("give a number and a unit, such as 7d or 12h") from None


def retrain(
    data: DataFolder,
    storing: Storing,
    force: Annotated[bool, Option("--force", help="Train on every event, and activate with no comparison.")] = False,
    every: Annotated[
        int | None, Option(parser=_seconds, metavar="PERIOD", help="Keep running, and retrain this often, as in 24h.")
    ] = None,
    keep: Annotated[int | None, Option(min=2, help="Delete all but this many versions. Default: keep all.")] = None,
    device: TrainingDevice = "auto",
) -> None:
    """Train on the stored events, and keep the result if it is no worse.

    It uses the active version's settings.
    The exit code is 0 if a new version is active, 3 if the old one stays, and 1 on an error.
    """
    once = partial(_retrain_once, Options.load(data=data, **storing), device, force, keep)
    if every is None:
        once()
        return
    Registry(data).active_name()
    last_try = data / ".retrained"
    if not last_try.exists():
        last_try.touch()
    while True:
        # Timed from a file, so that a container that restarts every night still retrains once a week.
        due = last_try.stat().st_mtime + every
        say(f"The next retraining is at {_moment(due)}.")
        time.sleep(max(0.0, due - time.time()))
        last_try.touch()
        run_apart(once)


def _retrain_once(options: Options, device: Device, force: bool, keep: int | None) -> None:
    with with_store(options) as options:
        from hypernext import retraining

        verdict = retraining.retrain(options, device, force=force)
    registry = Registry(options.folder)
    if not verdict.activated:
        say(f"{verdict.reason}\nKept {registry.active_name()}.", to=results)
        sys.exit(REJECTED)
    describe_version(verdict.activated)
    say(f"{verdict.reason}\nActivated {verdict.activated.name}.", to=results)
    for name in registry.prune(keep) if keep else ():
        say(f"Deleted {name}.")


@models.command("list")
def list_(data: DataFolder, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """List the versions, oldest first. A star marks the active one."""
    registry = Registry(data)
    active = registry.active_name()
    entries = [{"name": name, "active": name == active, **_facts(registry, name)} for name in registry.names()]
    if as_json:
        print(json.dumps(entries, indent=2))
        return
    table = Table("", Column("Version", no_wrap=True), "Model", "Events until", "Encoder NDCG@10", box=None)
    for entry in entries:
        if "error" in entry:
            cells = ["damaged"]
        else:
            ndcg = entry["metrics"].get("encoder ndcg@10")
            encoder = entry["encoder"] + (" + blend" if entry["blend"] else "")
            cells = [encoder, entry["trained_until"].partition("T")[0], "" if ndcg is None else f"{ndcg:.4f}"]
        table.add_row("*" if entry["active"] else "", entry["name"], *cells)
    results.print(table)


@models.command()
def activate(data: DataFolder, version: Annotated[str, Argument(help="A name from `models list`.")]) -> None:
    """Serve this version. Running replicas verify it, warm it up and switch with no failed request."""
    say(f"Activated {Registry(data).activate(version).name}.", to=results)


@models.command()
def rollback(data: DataFolder) -> None:
    """Serve the version that was active before this one."""
    say(f"Activated {Registry(data).rollback().name}.", to=results)


def _facts(registry: Registry, name: str) -> dict[str, Any]:
    """A damaged version is listed as such: this is the command that its owner reaches for."""
    try:
        manifest = registry.open(name).manifest
    except ModelError as error:
        return {"error": str(error)}
    return {
        "encoder": manifest.profile["encoder"],
        "blend": manifest.settings.blend,
        "created": _moment(manifest.created / 1000),
        "trained_until": _moment(manifest.trained_until / 1000),
        "metrics": manifest.metrics,
        "notes": manifest.notes,
    }


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
