"""Who may call the API: the holder of the key or, with no key, anything but a web page from elsewhere."""

import hashlib
import hmac
import ipaddress
from functools import lru_cache

from hypernext_service.options import Options
from hypernext_service.web.refusals import RefusalError


class Access:
    def __init__(self, options: Options) -> None:
        key = options.api_key
        # Digests have one length, so that the comparison does not even show how long the key is.
        self._key_digest = hashlib.sha256(key.get_secret_value().encode()).digest() if key else None
        self._hosts = frozenset(name.strip().lower() for name in [options.host, *options.allowed_hosts.split(",")])

    def check(self, headers: dict[bytes, bytes]) -> None:
        if self._key_digest:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            matches = hmac.compare_digest(hashlib.sha256(key.strip()).digest(), self._key_digest)
            if not matches or scheme.lower() != b"bearer":
                raise RefusalError(401, "Send the API key as `Authorization: Bearer <key>`.")
            return
        host = headers.get(b"host", b"localhost")
        if not _is_ours(host, self._hosts):
            raise RefusalError(403, "Without an API key, the service answers only to the names in --allowed-hosts.")
        origin = headers.get(b"origin")
        is_foreign = origin is not None and origin.partition(b"://")[2] != host
        if is_foreign or headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin"):
            raise RefusalError(403, "Without an API key, pages from other origins may not call the service.")


@lru_cache(maxsize=64)
def _is_ours(header: bytes, allowed: frozenset[str]) -> bool:
    """A page can get a public domain name to point here. It cannot do so with an address or a name with no dot."""
    host = header.decode("latin-1").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." not in name or name.endswith(".localhost") or name in allowed
    return True
