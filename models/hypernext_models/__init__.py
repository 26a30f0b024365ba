"""The torch modules. No I/O."""

from typing import Final

from hypernext_engine.settings import EncoderName
from hypernext_models.encoder import EncoderModel
from hypernext_models.hyperrec import HyperRec
from hypernext_models.sthgcn import STHGCN
from hypernext_models.tgsrec import TGSRec

MODELS: Final[dict[EncoderName, type[EncoderModel]]] = {"hyperrec": HyperRec, "tgsrec": TGSRec, "sthgcn": STHGCN}
