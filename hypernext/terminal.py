"""What the commands print. Results go to standard output; progress and errors go to standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from rich.console import Console

from hypernext_engine.errors import HypernextError
from hypernext_engine.versions import ModelVersion

# Paths, ids and titles are the user's own text, so Rich may not read markup or emoji codes into them.
results: Final = Console(markup=False, emoji=False, highlight=False)
progress: Final = Console(markup=False, emoji=False, highlight=False, stderr=True)

EXTRA_OF_MODULE: Final = {"onnxruntime": "cpu", "torch": "train", "onnx": "train"}
CONTROL_CHARACTER: Final = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(message: str, *, to: Console = progress, style: str | None = None) -> None:
    """Print unwrapped, so that commands and paths can be copied, and with no power over the terminal."""
    to.print(CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], message), style=style, soft_wrap=True)


def describe_version(version: ModelVersion) -> None:
    figures = ", ".join(f"{name} {value:.3f}" for name, value in version.manifest.metrics.items())
    say(f"Trained version {version.name}." + (f" On validation: {figures}." if figures else ""))
    for note in version.manifest.notes:
        say(note, style="yellow")


def complain(error: Exception | str) -> None:
    if isinstance(error, OSError) and error.filename:
        error = f"{error.filename}: {error.strerror}."
    say(f"Error: {error}", style="red")


@contextmanager
def mistakes_explained() -> Iterator[None]:
    """End with one message on anything that the user can put right. Our own faults keep their traceback."""
    try:
        yield
    except (HypernextError, OSError) as error:
        complain(error)
        sys.exit(1)
    except ModuleNotFoundError as error:
        if error.name not in EXTRA_OF_MODULE:
            raise
        extra = EXTRA_OF_MODULE[error.name]
        complain(f"This needs {error.name}, from hypernext[{extra}]. In the checkout, run: pip install '.[{extra}]'")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
