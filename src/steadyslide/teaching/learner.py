"""Learning from strokes, again and again as they are drawn."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
import shapely

from steadyslide.core.errors import TrainingError
from steadyslide.core.geometry import Floats, MicronsPerPx, Pixels
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import Slide
from steadyslide.models.base import Model
from steadyslide.models.bundle import Bundle, by_windows, new_session
from steadyslide.models.card import ModelCard, SeenSlides, TrainingData, short_hashes
from steadyslide.models.encoders.encoder import Encoder
from steadyslide.settings.labels import name_key
from steadyslide.teaching.cache import ArrayCache
from steadyslide.teaching.features import Features
from steadyslide.teaching.head import fit_head, head_graph
from steadyslide.teaching.samples import sample_shape

DEFAULT_MPP = MicronsPerPx(1.0)


class Drawing(NamedTuple):
    slide: Slide
    shapes: Sequence[Shape]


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

    `mpp` is the model's, not a slide's. With no `encoder`, it uses the built-in features alone.
    """

    def __init__(
        self, mpp: float = DEFAULT_MPP, encoder: Encoder | None = None, cache_bytes: int = 2**29
    ) -> None:
        self._mpp = MicronsPerPx(float(mpp))
        self._features = Features(encoder, cache_bytes * 3 // 4)
        self._samples = ArrayCache(cache_bytes // 4)
        self._digests: dict[object, str] = {}
        self.model: Model | None = None  # each `learn` puts a new one here

    def prepare(self, slide: Slide) -> None:
        """Do ahead what the first stroke on a slide would wait for. It is optional."""
        if slide.path not in self._digests:
            self._digests[slide.path] = slide_digest(slide.path)

    def learn(
        self, drawings: Iterable[tuple[Slide, Sequence[Shape]]], targets: Sequence[str]
    ) -> Bundle:
        """Learn each target class against all other shapes, from these drawings alone.

        Raises `TrainingError` while they are too few, and `model` then stays as it was.
        """
        numbers = {name_key(name): number for number, name in enumerate(targets, 1)}
        classes: list[list[Floats]] = [[] for _ in range(len(targets) + 1)]
        slides = []
        for slide, shapes in drawings:
            for shape in shapes:
                area = shape.geometry.intersection(
                    shapely.box(*slide.bounds[:2], slide.bounds.right, slide.bounds.bottom)
                )
                if shape.is_outline and area.area:
                    sample = partial(
                        sample_shape, self._features, slide, slide.grid(self._mpp), area
                    )
                    _, rows = self._samples.get((slide.path, slide.mpp, area.wkb), sample)
                    classes[numbers.get(name_key(shape.name or ""), 0)].append(rows)
                    self.prepare(slide)
                    slides.append(self._digests[slide.path])
        if not targets or not all(classes):
            raise TrainingError("Draw at least one shape of each target, and one of another class.")
        encoders, window = self._features.encoders, self._features.window
        body = onnx.load_from_string(encoders[0].graph)
        stacked = [np.vstack(one) for one in classes]
        head = head_graph(
            fit_head(stacked), {body.graph.output[0].name: stacked[0].shape[1]}, window
        )
        body.graph.node.extend(head.graph.node)
        body.graph.initializer.extend(head.graph.initializer)
        body.graph.output[0].CopyFrom(head.graph.output[0])
        graph = body.SerializeToString()
        card = ModelCard(
            name=targets[0],
            task="pixels",
            classes=["other", *targets],
            mpp=self._mpp,
            window=window,
            training_data=TrainingData(slides=len(set(slides))),
            onnx_sha256=hashlib.sha256(graph).hexdigest(),
            seen_slides=SeenSlides(trained=short_hashes(slides), tuned=[]),
        )
        self.model = CachedModel(card, self._features, new_session(head.SerializeToString()))
        return Bundle(card, graph)
