"""What an operator can set. Each option is also an environment variable, HYPERNEXT_<OPTION>."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from hypernext_engine.errors import InputError
from hypernext_engine.events import MAX_HISTORY
from hypernext_engine.settings import Device

SECONDS_IN: Final = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", value.strip())):
        raise ValueError("give a number and a unit, such as 90d, 12h, 30m or 45s")
    return round(float(match[1]) * SECONDS_IN[match[2]])


Seconds = Annotated[int, BeforeValidator(_seconds), Field(ge=1, le=36_500 * SECONDS_IN["d"])]


class Options(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HYPERNEXT_", env_ignore_empty=True, frozen=True)

    data: Path | None = Field(None, description="The data folder: model versions, snapshots and the archive.")
    redis: str | None = Field(
        None,
        repr=False,
        description="A redis://, rediss://, unix://, redis+cluster:// or rediss+cluster:// URL. "
        "By default, the local server of the data folder.",
    )
    redis_prefix: str = Field("hypernext", pattern=r"^[\w.:-]{1,64}$", description="The start of every Redis key.")
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65_535, description="The port to listen on.")
    workers: int = Field(1, ge=1, le=256, description="Serving processes.")
    threads: int = Field(1, ge=1, le=256, description="Inference threads in each process.")
    device: Device = Field("auto", description="Where inference runs.")
    api_key: SecretStr | None = Field(None, description="The bearer key that /v1 then requires.")
    allow_no_key: bool = Field(False, description="Listen beyond loopback even without an API key.")
    allowed_hosts: str = Field("", description="Domain names, separated by commas, to answer to without an API key.")
    max_history: int = Field(MAX_HISTORY, ge=1, le=100_000, description="Events kept in Redis for each user.")
    user_ttl: Seconds | None = Field(None, description="Drop a history from Redis once idle this long, as in 90d.")
    archive_retention: Seconds | None = Field(None, description="Delete archived events after this long, as in 365d.")
    maintenance_interval: Seconds = Field(3600, description="How often to archive, snapshot and trim the log.")
    purge_interval: Seconds = Field(43_200, description="How often to purge erased users and expired events.")
    log_limit: int = Field(500_000, ge=1, description="New events in the log that bring maintenance forward.")
    max_pending: int = Field(1024, ge=1, description="Requests in flight in a process, beyond which it sheds load.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level to log.")

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not re.fullmatch(r"[!-~]+", key.get_secret_value()):
            raise ValueError("use visible ASCII characters, with no spaces")
        return key

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The options that are not None, over the environment, over the defaults."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            causes = (
                f"--{str(cause['loc'][0]).replace('_', '-')}: {cause['msg'].removeprefix('Value error, ')}"
                for cause in error.errors()
            )
            # Not chained: pydantic's own message quotes the value, which may be a secret.
            raise InputError(f"Invalid option. {'; '.join(causes)}.") from None

    @property
    def folder(self) -> Path:
        if self.data is None:
            raise InputError("Name a data folder, or a Redis server with --redis.")
        return self.data

    def check_exposure(self) -> None:
        if not (self.api_key or self.allow_no_key or _is_loopback(self.host)):
            raise InputError(
                f"Listening on {self.host} with no API key would open your users' data to the network. "
                "Set HYPERNEXT_API_KEY, or pass --allow-no-key if something else guards the port."
            )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
