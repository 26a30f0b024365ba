"""Groups of options that several commands share. Typer has none of its own."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import Parameter, Signature, signature
from typing import Any, get_args


@dataclass(frozen=True)
class Group:
    """In `Annotated[T, Group(build)]`, the parameters of `build` become options, and the command gets its result."""

    build: Callable[..., Any]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Flatten a command's groups, and theirs in turn. An option that two groups have is offered once."""

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        _call(command, values)

    return declare(flat, _options(command).values())


def declare(function: Callable[..., Any], parameters: Iterable[Parameter]) -> Callable[..., Any]:
    """Give a function of keywords the signature that Typer should see."""
    keywords = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    function.__signature__ = Signature(keywords)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return function


def _options(function: Callable[..., Any]) -> dict[str, Parameter]:
    parameters = signature(function).parameters
    options = {name: parameter for name, parameter in parameters.items() if not _group(parameter)}
    for group in filter(None, map(_group, parameters.values())):
        options |= _options(group.build)
    return options


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {
        name: _call(group.build, values) if (group := _group(parameter)) else values[name]
        for name, parameter in signature(function).parameters.items()
    }
    return function(**arguments)


def _group(parameter: Parameter) -> Group | None:
    return next((note for note in get_args(parameter.annotation) if isinstance(note, Group)), None)
