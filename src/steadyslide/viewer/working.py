"""What the page asks for to draw and to teach."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import shapely
from pydantic import Field

from steadyslide.io.annotations.drawing import ClassName, visible_shapes
from steadyslide.io.slides.slide import Slide
from steadyslide.viewer.drawings import Drawing, Edit, edit_drawing, load_drawing
from steadyslide.viewer.library import Library
from steadyslide.viewer.teacher import Features, Lesson, Teacher

Json = dict[str, Any]
Folder = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class Working:
    def __init__(self, library: Library, teacher: Teacher) -> None:
        self._library, self._teacher = library, teacher

    def strokes(self, slide: str) -> Json:
        case = self._library.case(slide)
        return _described(load_drawing(case.slide), case.slide)

    def edit(self, slide: str, edit: Annotated[Edit, Field(discriminator="action")]) -> Json:
        case = self._library.case(slide)
        return _described(edit_drawing(case.slide, edit), case.slide)

    def drawn(self) -> dict[str, dict[str, str | None]]:
        """Return the classes on each slide that has strokes, with their colours."""
        return {
            id: {str(shape.name): shape.colour for shape in shapes}
            for id, (_, shapes) in self._teacher.drawings().items()
        }

    def prepare(self, slide: str, features: Features) -> None:
        self._teacher.prepare(self._library.case(slide), features)

    def learn(self, lesson: Lesson) -> Json:
        return {"model": self._teacher.learn(lesson)}

    def places(self) -> Json:
        """Suggest where a model and strokes might go."""
        here = Path.cwd()
        models = (here / ("model" + f"-{number}" * (number > 1)) for number in count(1))
        return {
            "model": str(next(folder for folder in models if not folder.exists())),
            "project": str(here) if (here / "params.yaml").exists() else "",
        }

    def save(self, model: str, folder: Folder) -> Json:
        self._teacher.save(model, place := Path(folder).expanduser().absolute())
        return {"folder": str(place)}

    def add_to_project(
        self, folder: Folder, targets: list[ClassName], patients: dict[str, str]
    ) -> Json:
        from steadyslide.pipeline.examples import Example, add_examples

        examples = []
        for id, patient in patients.items():
            with self._library.open(id) as slide:
                strokes = load_drawing(slide).strokes
            examples.append(Example(self._library.entry_with_mpp(id), strokes, patient))
        return {"lines": add_examples(Path(folder).expanduser(), examples, targets)}


def _described(drawing: Drawing, slide: Slide) -> Json:
    shapes = [
        {
            "name": shape.name,
            "colour": shape.colour,
            "rings": [
                shapely.get_coordinates(r).tolist() for r in shapely.get_rings(shape.geometry)
            ],
        }
        for shape in visible_shapes(drawing.strokes, slide)
    ]
    return {
        "file": drawing.path and str(drawing.path),
        "shapes": shapes,
        "history": [{"id": one.id, "undone": one.undone} for one in drawing.strokes],
        "warnings": [
            f"{path} is not as the viewer left it for this slide. It stays as it is, and is not "
            "learnt from; new strokes go to a file of their own."
            for path in drawing.others
        ],
    }
