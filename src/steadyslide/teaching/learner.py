"""Learning from strokes, again and again as they are drawn."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadyslide.core.cache import Cache
from steadyslide.core.errors import SettingsError, TrainingError, name_some
from steadyslide.core.geometry import Floats, MicronsPerPx, Pixels
from steadyslide.data.labels.marks import listed_meaning
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.files import sampled_digest, slide_digest
from steadyslide.io.slides.slide import Slide
from steadyslide.models.base import Model
from steadyslide.models.bundle import Bundle, by_windows, new_session
from steadyslide.models.card import ModelCard, SeenSlides, TrainingData, Validation, short_hashes
from steadyslide.models.encoders.encoder import SIDE, Encoder
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.settings.labels import MAX_CLASSES, Meaning, name_key
from steadyslide.teaching.features import WINDOW, Features, array_cache
from steadyslide.teaching.head import THRESHOLD, Example, fit_head, head_graph, whole_graph
from steadyslide.teaching.samples import Samples

log = logging.getLogger(__name__)

DEFAULT_MPP = MicronsPerPx(1.0)
Drawing = tuple[Slide, Sequence[Shape]]


@dataclass(frozen=True, eq=False)
class CachedModel(Model):
    """Gives what its bundle gives, but runs the encoders once for each window."""

    features: Features
    head: Any  # a session

    def raw_logits(self, images: Pixels) -> Floats:
        return by_windows(self._run, images, self.card.window)

    def _run(self, windows: Pixels) -> Floats:
        names = [one.name for one in self.head.get_inputs()]
        maps = map(np.stack, zip(*map(self.features.of, windows), strict=True))
        return np.asarray(self.head.run(None, dict(zip(names, maps, strict=True)))[0])


class Learner:
    """Keeps features within `cache_bytes`. Any thread may call it.

    `mpp` is the model's, not a slide's. With no `encoder`, it uses the built-in features alone;
    `models.encoders.loading.choose_encoder()` gives the one that `teach` uses.
    """

    def __init__(
        self, mpp: float = DEFAULT_MPP, encoder: Encoder | None = None, cache_bytes: int = 2**29
    ) -> None:
        self._mpp = MicronsPerPx(float(mpp))
        self._features = Features(encoder, cache_bytes * 3 // 4)
        self._samples = array_cache(cache_bytes // 4)
        self._digests = Cache[str](10_000)
        self.model: Model | None = None  # each `learn` puts a new one here

    def prepare(self, slide: Slide) -> str:
        """Hash the slide's file. The first stroke on it waits for that, unless this came before."""
        known_by = slide.path, sampled_digest(slide.path)
        return self._digests.get(known_by, lambda: slide_digest(slide.path))

    def learn(self, drawings: Iterable[Drawing], targets: Sequence[str]) -> Bundle:
        """Learn each target class against all other shapes, from these drawings alone.

        Raises `TrainingError` while they are too few, and `model` then stays as it was.
        """
        meanings, slides = _meanings(targets), set()
        samples = Samples(self._features, self._samples, self._mpp, len(targets) + 1)
        labels = dict[str, int | str](meanings)
        for slide, shapes in drawings:
            classes = [listed_meaning(shape, meanings) or "other" for shape in shapes]
            pairs = list(zip(shapes, classes, strict=True))
            labels |= {name_key(s.name): "other" for s, own in pairs if s.name and own == "other"}
            numbered = [(s.geometry, own if isinstance(own, int) else 0) for s, own in pairs]
            if shapes and samples.add(slide, content := self.prepare(slide), numbered):
                slides.add(content)
        _require_examples(by_class := samples.by_class(), targets)
        for number, name in enumerate(["other", *targets]):
            if (drawn := samples.drawn[number]) > (used := len(by_class[number])):
                cause = "the rest are specks, covered by others, or too many"
                log.warning("Of %d shapes of %s, it learns from %d: %s.", drawn, name, used, cause)
        encoders, channels = self._features.encoders, self._channels
        head = head_graph(fit_head(by_class, samples.changes(), [*channels.values()]), channels)
        graph, weights = whole_graph(encoders, head), encoders[-1].weights
        card = ModelCard(
            name="-".join(targets),
            task="pixels",
            classes=["other", *targets],
            mpp=self._mpp,
            window=WINDOW,
            threshold=THRESHOLD,
            training_data=TrainingData(slides=len(slides)),
            onnx_sha256=hashlib.sha256(graph).hexdigest(),
            seen_slides=SeenSlides(trained=short_hashes(slides), tuned=[]),
            # It has no score, but tells `check` how to read more strokes like these.
            validation=Validation(
                score=None,
                labels=dict(sorted(labels.items())),
                sparse=True,
                partly_covered="ignore",
                match_um=EvaluateSettings().match_um,
            ),
            encoder=encoders[-1].name,
            weights_sha256=weights.sha256 if weights else None,
            unvalidated=True,
        )
        self.model = CachedModel(card, self._features, new_session(head.SerializeToString()))
        return Bundle(card, graph, weights)

    @cached_property
    def _channels(self) -> dict[str, int]:
        maps = self._features.compute(np.zeros((SIDE, SIDE, 3), np.uint8))
        pairs = zip(self._features.encoders, maps, strict=True)
        return {encoder.output: one.shape[-1] for encoder, one in pairs}


def _meanings(targets: Sequence[str]) -> dict[str, Meaning]:
    meanings: dict[str, Meaning] = {name_key(name): n for n, name in enumerate(targets, 1)}
    if {"", "other"} & meanings.keys() or not 0 < len(meanings) == len(targets) <= MAX_CLASSES:
        raise SettingsError(
            f"Cannot learn the targets {name_some(targets) or '(none)'}. Name from 1 to "
            f"{MAX_CLASSES} classes, each once; `other` stands for all the rest."
        )
    return meanings


def _require_examples(by_class: Sequence[Sequence[Example]], targets: Sequence[str]) -> None:
    if lacking := [name for name, shapes in zip(targets, by_class[1:], strict=True) if not shapes]:
        raise TrainingError(f"Nothing is drawn as {name_some(lacking)}. Draw a stroke of it.")
    if sum(map(bool, by_class)) < 2:
        raise TrainingError(
            f"Only {targets[0]} is drawn, and nothing outside the shapes is labelled. Draw some "
            "of the rest too, as another class."
        )
