"""The one exception tree. Every message is written for the user and names the cause."""


class HypernextError(Exception):
    """Something that the user or the operator can put right."""


class InputError(HypernextError):
    """A file, an option or a request is not usable."""


class ModelError(HypernextError):
    """A model version or a snapshot is missing, damaged or of an unknown format."""


class DeviceError(HypernextError):
    """The device that was asked for is not really in use."""
