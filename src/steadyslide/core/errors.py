"""The errors that users see. Each message names the file, the cause and the way out."""

import struct
from collections.abc import Iterable

# What libraries' parsers and codecs raise on a damaged file derives from these.
PARSER_ERRORS = (
    *(OSError, ValueError, SyntaxError, TypeError, LookupError),
    *(ArithmeticError, RuntimeError, MemoryError, struct.error),
)


class SteadyslideError(Exception):
    """An input or a check failed; commands print the message and exit with status 1."""


class SettingsError(SteadyslideError):
    """params.yaml or an option is wrong."""


class ManifestError(SteadyslideError):
    """A manifest can't be read, or contradicts itself."""


class SlideError(SteadyslideError):
    """A slide is missing, unreadable or not a brightfield image."""


class PixelSizeError(SlideError):
    """A slide has no believable µm/px."""


class AnnotationError(SteadyslideError):
    """An annotation can't be read, or doesn't fit its slide."""


class AlignmentError(SteadyslideError):
    """Two slides don't show the same tissue."""


class BundleError(SteadyslideError):
    """A model bundle is missing, damaged or too new."""


class EncoderError(SteadyslideError):
    """An encoder is missing, or can't be exported."""


class HubError(SteadyslideError):
    """A file can't be had from the Hugging Face hub."""


class OutputError(SteadyslideError):
    """Writing a result would destroy a file that isn't ours."""


class CheckError(SteadyslideError):
    """A data check or the release gate failed."""


class TrainingError(SteadyslideError):
    """Training can't start or go on."""


class TrackingError(SteadyslideError):
    """MLflow can't be reached, or lacks what was asked for."""


def describe_os_error(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. Mend that and run again."


def name_some(names: Iterable[str], most: int = 5) -> str:
    listed = list(dict.fromkeys(names))
    rest = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {rest:,} more" if rest > 0 else "")
