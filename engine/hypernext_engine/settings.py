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


class EncoderSection(Section):
    width: int = Field(64, ge=8, le=512, multiple_of=8)
    dropout: float = Field(0.2, ge=0, lt=1)
    cold_share: float | None = Field(None, ge=0, lt=1)
    """The share of items that each training step treats as unknown to training. By default, chosen from the data."""
    initial_spread: float = Field(0.0, ge=0, le=1)
    """The standard deviation of the static vectors before training."""
    top_heaviness: float = Field(0.0, ge=0, le=1)
    """How much less the softmax loss spends on targets far from the top."""
    learning_rate: float = Field(0.005, gt=0, le=1)
    weight_decay: float = Field(0.03, ge=0, le=10)


class HyperRecSection(EncoderSection):
    length: int = Field(32, ge=2, le=256)
    blocks: int = Field(2, ge=1, le=8)
    convolutions: int = Field(2, ge=1, le=8)
    hypergraph: bool = True
    gate: bool = True
    intent: bool = True


class TGSRecSection(EncoderSection):
    layers: Literal[1, 2] = 2
    neighbours: int = Field(20, ge=1, le=256)
    time_encoding: bool = True
    pooling: Literal["attention", "mean"] = "attention"


class STHGCNSection(EncoderSection):
    width: int = Field(32, ge=8, le=512, multiple_of=8)
    initial_spread: float = Field(0.1, ge=0, le=1)
    cold_share: float | None = Field(0.02, ge=0, lt=1)
    top_heaviness: float = Field(0.3, ge=0, le=1)
    learning_rate: float = Field(0.003, gt=0, le=1)
    composition: Literal["add", "subtract", "multiply", "correlate"] = "add"
    distance_encoder: Literal["cosine", "linear", "interpolated"] = "cosine"
    residual_weight: float = Field(0.5, ge=0, le=1)
    own_links: int = Field(4, ge=1, le=256)
    own_check_ins: int = Field(1000, ge=1, le=1000)
    other_links: int = Field(4, ge=1, le=64)
    jaccard: float = Field(0.01, ge=0, le=1)
    links: bool = True
    own_places: bool = True
    time_and_distance: bool = True


class Settings(Section):
    encoder: EncoderName | None = None
    """By default, the one that measures best for the kind of catalogue."""
    blend: bool = True
    seed: int = Field(0, ge=0, lt=2**63)
    loss: Literal["softmax", "bpr", "bce"] = "softmax"
    window_days: float | None = Field(None, gt=0, allow_inf_nan=False)
    """By default, chosen from the data."""
    max_epochs: int = Field(12, ge=1)
    timezone: str = "UTC"
    """For the local hour of items that name no zone of their own."""
    target_types: tuple[str, ...] = ()
    """The event types to predict and score; by default all but the hiding ones."""
    unseen_types: tuple[str, ...] = ()
    """Types that never count as seen."""
    hiding_types: tuple[str, ...] = ()
    """Types that mean "never show this again"."""
    hyperrec: HyperRecSection = HyperRecSection()
    tgsrec: TGSRecSection = TGSRecSection()
    sthgcn: STHGCNSection = STHGCNSection()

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
