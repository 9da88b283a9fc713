"""`teach`: from annotated slides to a bundle."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from steadyslide.core.errors import AnnotationError, SettingsError, SlideError, name_some
from steadyslide.core.progress import progress
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide, fallback_mpp, open_slide
from steadyslide.models.bundle import require_no_bundle
from steadyslide.models.card import ModelCard
from steadyslide.models.encoders.loading import choose_encoder
from steadyslide.teaching.learner import Drawing, Learner
from steadyslide.teaching.strokes import choose_targets, read_strokes

log = logging.getLogger(__name__)


def teach_model(
    entries: Sequence[Entry],
    targets: Sequence[str],
    out: Path,
    encoder: str | None,
    model_mpp: float,
    mpp: float | None,
) -> ModelCard:
    require_no_bundle(out)
    if not 0.01 <= model_mpp <= 100:
        raise SettingsError(f"--model-mpp is {model_mpp}. Give µm per pixel, from 0.01 to 100.")
    annotated = _annotated(entries)

    def opened(entry: Entry) -> Slide:
        return open_slide(entry.slide, entry.mpp or fallback_mpp(entry.slide, mpp))

    # All files are read first, so that a fault in one doesn't wait for the encoder.
    strokes: list[list[Shape]] = []
    for entry, path in annotated:
        with opened(entry) as slide:
            slide.require_mpp()
            if slide.fluorescence:
                raise SlideError(
                    f"{slide.path} is not a brightfield slide: {slide.fluorescence}. Leave it out."
                )
            strokes.append(read_strokes(path, slide, targets))
    chosen = choose_targets(
        dict(zip((path for _, path in annotated), strokes, strict=True)), targets
    )

    def drawings() -> Iterator[Drawing]:
        with progress("Slides", len(annotated)) as advance:
            for (entry, _), shapes in zip(annotated, strokes, strict=True):
                with opened(entry) as slide:
                    yield slide, shapes
                advance()

    bundle = Learner(model_mpp, choose_encoder(encoder)).learn(drawings(), chosen)
    bundle.save(out)
    return bundle.card


def _annotated(entries: Sequence[Entry]) -> list[tuple[Entry, Path]]:
    annotated = [(entry, entry.annotation) for entry in entries if entry.annotation]
    without = name_some(entry.name for entry in entries if not entry.annotation)
    if not annotated:
        raise AnnotationError(
            f"No annotation was found for {without}. Save each beside its slide and under its "
            "name, as x.geojson is for x.svs, or name it in a manifest."
        )
    if without:
        log.warning("Left out, for want of an annotation: %s.", without)
    if held_out := name_some(e.name for e, _ in annotated if e.split in ("val", "test")):
        log.warning("It also learns from these rows of val or test: %s.", held_out)
    return annotated
