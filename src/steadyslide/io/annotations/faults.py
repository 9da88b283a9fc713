"""What users are told about annotations that are damaged, doubtful or misplaced."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from shapely.errors import ShapelyError

from steadyslide.core.errors import (
    PARSER_ERRORS,
    AnnotationError,
    PixelSizeError,
    SlideError,
    name_some,
)
from steadyslide.io.annotations.shapes import Shape, Skipped
from steadyslide.io.slides.slide import Slide

log = logging.getLogger(__name__)


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except PixelSizeError:
        raise
    except SlideError as error:  # A mask is held to a slide's limits of size.
        raise AnnotationError(str(error)) from error
    except FileNotFoundError as error:
        raise AnnotationError(f"{path} does not exist. Check the path.") from error
    except (ShapelyError, *PARSER_ERRORS) as error:
        too_deep = "it is nested too deeply" if isinstance(error, RecursionError) else None
        cause = too_deep or getattr(error, "strerror", None) or error
        raise AnnotationError(
            f"Cannot read {path}: {cause}. Correct it, or save it again from the viewer."
        ) from error


def warn_skipped(path: Path, skipped: Sequence[Skipped]) -> None:
    by_reason = defaultdict(list)
    for shape, reason in skipped:
        by_reason[reason].append(shape)
    for reason, shapes in by_reason.items():
        log.warning("%s: skipped %s: %s.", path, name_some(shapes), reason)


def outlines_outside(outlines: Sequence[Shape], slide: Slide) -> list[str]:
    """Name those that lie mostly off the slide, unless they were drawn around most of it."""
    frame = shapely.box(0, 0, slide.width, slide.height)
    geometries = np.array([outline.geometry for outline in outlines], dtype=object)
    shapely.prepare(frame)
    return [
        outlines[index].reference
        for index in np.flatnonzero(~shapely.covers(frame, geometries)).tolist()
        if 2 * frame.intersection(geometries[index]).area < min(geometries[index].area, frame.area)
    ]


def one_slides_file(path: Path, option: str, slides: int, way_out: str = "") -> Path:
    """Refuse to lay outlines that were drawn on one slide over several."""
    if not path.is_file():
        raise AnnotationError(f"{path} does not exist. Check the path given to {option}.")
    if slides > 1:
        raise AnnotationError(
            f"{path} was drawn on one slide, but {option} would apply it to {slides}. "
            f"Give that slide alone. {way_out}"
        )
    return path.resolve()


def require_inside(path: Path, slide: Slide, outside: Sequence[str]) -> None:
    if outside:
        raise AnnotationError(
            f"{path} has outlines outside {slide.path}: {name_some(outside)}. "
            "Check that it was drawn on this slide."
        )
