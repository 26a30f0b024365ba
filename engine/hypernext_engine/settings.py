"""The settings of a training run. A model version records them, so that it can be retrained the same way."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from hypernext_engine.errors import InputError

EncoderName = Literal["hyperrec", "tgsrec", "sthgcn"]
Device = Literal["auto", "cpu", "cuda"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Settings(Section):
    encoder: EncoderName | None = None
    """By default, the one that measures best for the kind of catalogue."""
    blend: bool = True
    seed: int = Field(0, ge=0, lt=2**63)
    loss: Literal["softmax", "bpr", "bce"] = "softmax"
    window_days: float | None = Field(None, gt=0, allow_inf_nan=False)
    """By default, chosen from the data."""
    max_epochs: int = Field(20, ge=1)
    timezone: str = "UTC"
    """For the local hour of items that name no zone of their own."""
    target_types: tuple[str, ...] = ()
    """The event types to predict and score; by default all but the hiding ones."""
    unseen_types: tuple[str, ...] = ()
    """Types that never count as seen."""
    hiding_types: tuple[str, ...] = ()
    """Types that mean "never show this again"."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in available_timezones():
            raise ValueError(f"{name!r} is not a time zone; give an IANA name such as America/New_York")
        return name

    @classmethod
    def load(cls, config: Path | None = None, **options: Any) -> Self:
        """Settings from a TOML file, overridden by the options that are not None."""
        try:
            values = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
            return cls.model_validate(values | {name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            causes = (f"{'.'.join(map(str, cause['loc']))}: {cause['msg']}" for cause in error.errors())
            raise InputError(f"Invalid settings. {'; '.join(causes)}") from error
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the settings in {config}: {error}") from error
