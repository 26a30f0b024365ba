"""The encoders' engine halves: what each keeps online, and how it builds its networks' inputs."""

from typing import Final

from hypernext_engine.encoders.base import Encoder
from hypernext_engine.encoders.hyperrec import HyperRecInputs
from hypernext_engine.encoders.sthgcn import STHGCNInputs
from hypernext_engine.encoders.tgsrec import TGSRecInputs
from hypernext_engine.settings import EncoderName

ENCODERS: Final[dict[EncoderName, type[Encoder]]] = {
    "hyperrec": HyperRecInputs,
    "tgsrec": TGSRecInputs,
    "sthgcn": STHGCNInputs,
}
