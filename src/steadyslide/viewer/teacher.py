"""The model that follows the strokes of all slides."""

from collections import OrderedDict
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, Field

from steadyslide.core.cache import Cache
from steadyslide.core.errors import OutputError, SlideError
from steadyslide.core.files import drafting
from steadyslide.io.annotations.drawing import ClassName, Colour, visible_shapes
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.labels import MAX_CLASSES
from steadyslide.viewer.drawings import load_drawing
from steadyslide.viewer.layers.base import Key
from steadyslide.viewer.library import Case, Library, UnknownError
from steadyslide.viewer.results import model_id

if TYPE_CHECKING:
    from steadyslide.models.base import Model
    from steadyslide.models.bundle import Bundle
    from steadyslide.teaching.learner import Learner

_OPEN_SLIDES = 16
_KEPT = 4  # another tab, or a tile on its way, may want an earlier one


class Features(BaseModel, frozen=True):
    mpp: float = Field(ge=0.1, le=16)  # the model's
    encoder: bool  # or the built-in ones alone


class Target(BaseModel):
    name: ClassName
    colour: Colour


class Lesson(BaseModel):
    targets: list[Target] = Field(min_length=1, max_length=MAX_CLASSES)
    features: Features


class Taught(NamedTuple):
    bundle: "Bundle"
    model: "Model"  # gives what the bundle gives, from cached features
    legend: list[Key]


class Teacher:
    def __init__(self, library: Library) -> None:
        self._library, self._lock = library, Lock()
        self._learners, self._taught = Cache["Learner"](1), OrderedDict[str, Taught]()
        self._slides = Cache[Slide](_OPEN_SLIDES)

    def drawings(self) -> dict[str, tuple[Slide, list[Shape]]]:
        """Return each slide that has strokes, with what they leave visible."""
        found = {}
        for id in self._library.drawn():
            with suppress(SlideError):  # its row in the list names the fault
                slide = self._slides.get(id, partial(self._library.open, id))
                if shapes := visible_shapes(load_drawing(slide).strokes, slide):
                    found[id] = slide, shapes
        return found

    def prepare(self, case: Case, features: Features) -> None:
        """Do ahead what the first prediction on a slide would wait for."""
        _ = case.tissue
        self._learner(features).prepare(case.slide)

    def learn(self, lesson: Lesson) -> str:
        """Learn from the strokes as they are on the disk, and return the model's id."""
        with self._lock:
            learner = self._learner(lesson.features)
            legend = [Key(target.name, target.colour) for target in lesson.targets]
            bundle = learner.learn(self.drawings().values(), [key.name for key in legend])
            assert learner.model
            self._taught[id := model_id(bundle.digest)] = Taught(bundle, learner.model, legend)
            self._taught.move_to_end(id)
            if len(self._taught) > _KEPT:
                self._taught.popitem(last=False)
        return id

    def taught(self, id: str) -> Taught:
        if found := self._taught.get(id):
            return found
        raise UnknownError("That model has been replaced by one of later strokes.")

    def save(self, id: str, folder: Path) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise OutputError(f"{folder} exists already. Choose a new name.")
        with drafting(folder) as draft:
            self.taught(id).bundle.save(draft)

    def _learner(self, features: Features) -> "Learner":
        from steadyslide.teaching.learner import Learner

        encoder = self._library.encoder.load() if features.encoder else None
        return self._learners.get(features, lambda: Learner(features.mpp, encoder))
