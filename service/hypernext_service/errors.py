"""The service's branches of the exception tree."""

from hypernext_engine.errors import HypernextError


class StoreError(HypernextError):
    """Redis or the archive is out of reach, unfit to hold the data, or of an unknown format."""


class ServerError(HypernextError):
    """The server cannot listen, or a worker cannot start."""


def check_stored_format(found: object, known: int, subject: str) -> None:
    if found != known:
        raise StoreError(f"{subject} has format {found}, but this release reads format {known}. Upgrade hypernext.")
