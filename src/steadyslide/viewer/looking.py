"""What the page asks for to show slides and their layers."""

from pathlib import Path
from typing import Any

from steadyslide.core.errors import SteadyslideError
from steadyslide.core.pages import data_uri
from steadyslide.io.manifests.entry import by_section
from steadyslide.viewer.drawings import load_drawing
from steadyslide.viewer.layers.base import Layer, class_keys
from steadyslide.viewer.layers.offers import Offer, live_offers, own_offers, stored_offers
from steadyslide.viewer.library import Case, Library, UnknownError
from steadyslide.viewer.notes import Notes, live_notes, own_notes, stored_notes
from steadyslide.viewer.teacher import Teacher
from steadyslide.viewer.tiles import FINEST_LEVEL, SIDE, SlideTiles, Tile, top_level

Json = dict[str, Any]

OWN = "slide"  # in place of a model's id: the layers that need none


class Looking:
    """`frame` is the slide whose pixels a tile is counted in; another is aligned to it."""

    def __init__(self, library: Library, teacher: Teacher) -> None:
        self._library, self._teacher, self._tiles = library, teacher, SlideTiles(library)

    def listing(self) -> Json:
        entries, titles = self._library.entries, self._library.model_titles
        sections = by_section(list(entries.values()))
        glass = {scan.slide: number for number, scans in enumerate(sections) for scan in scans}
        slides = [
            {"id": id, "name": one.name, "glass": glass[one.slide]}
            | {"patient": one.patient, "domain": one.domain}
            for id, one in entries.items()
        ]
        return {
            "slides": slides,
            "models": [{"id": id, "title": title} for id, title in titles.items()],
            "tiles": {"side": SIDE, "finest": FINEST_LEVEL},
        }

    def status(self, slide: str) -> Json:
        """A slide's row in the list."""
        try:
            case = self._library.glance(slide)
            thumbnail = data_uri(self._tiles.thumbnail(case))
        except SteadyslideError as error:
            return {"error": str(error)}
        warnings = [*case.warnings, *(text for one in case.results for text in one.warnings)]
        has = ["annotation"] * bool(_annotation(case)) + [one.command for one in case.results]
        return {"thumbnail": thumbnail, "warnings": warnings, "has": list(dict.fromkeys(has))}

    def slide(self, slide: str, frame: str | None = None) -> Json:
        case = self._library.case(slide)
        own = case.slide
        found: Json = {"width": own.width, "height": own.height, "bounds": own.bounds}
        found |= {"mpp": own.mpp and own.mpp[0], "top": top_level(own)}
        if frame not in (None, slide):
            alignment = self._library.alignment(self._library.case(str(frame)), case)
            found["alignment"] = {"rescan": alignment.same_glass, "fit": alignment.fit}
        return found

    def tile(self, slide: str, level: int, column: int, row: int, frame: str = "") -> bytes:
        case, base = self._library.case(slide), self._library.case(frame or slide)
        return self._tiles.jpeg(case, Tile(level, column, row), base)

    def offers(self, slide: str, source: str) -> list[Json]:
        return [
            {"kind": offer.kind, "title": offer.title, "coarsest": offer.coarsest}
            for offer in self._offers(self._library.case(slide), source)
        ]

    def notes(self, slide: str, source: str) -> Notes:
        case = self._library.case(slide)
        if source == OWN:
            return own_notes(case)
        if result := case.stored(source):
            return stored_notes(result)
        if bundle := self._library.bundles.get(source):
            return live_notes(case, bundle)
        return Notes(lines=["This slide has no result of that model."], warnings=[])

    def legend(self, slide: str, source: str, kind: str) -> Json:
        return self._layer(self._library.case(slide), source, kind).describe()

    def layer_tile(
        self,
        slide: str,
        source: str,
        kind: str,
        level: int,
        column: int,
        row: int,
        frame: str = "",
        fill: bool = True,
    ) -> bytes:
        case, base = self._library.case(slide), self._library.case(frame or slide)
        layer = self._layer(case, source, kind)
        grid, box = Tile(level, column, row).on(base.slide)
        if case is base:
            return layer.png(layer.window(grid, box.expanded(1)), grid.scale_x, fill)
        from steadyslide.core.transforms import zoom
        from steadyslide.data.alignment.warping import warp

        alignment = self._library.alignment(base, case)
        own = case.slide.grid(None, grid.scale_x * zoom(alignment.transform.matrix))
        codes, _ = warp(alignment, layer.window, grid, box.expanded(1), own)
        return layer.png(codes, own.scale_x, fill)

    def _layer(self, case: Case, source: str, kind: str) -> Layer:
        def load() -> Layer:
            for offer in self._offers(case, source):
                if offer.kind == kind:
                    return offer.load()
            raise UnknownError(f"{case.entry.name} has no such layer.")

        return case.layers.get((source, kind), load)

    def _offers(self, case: Case, source: str) -> list[Offer]:
        if source == OWN:
            return list(own_offers(case, _annotation(case)))
        if result := case.stored(source):
            return list(stored_offers(case, result))
        if bundle := self._library.bundles.get(source):
            return list(live_offers(case, source, bundle, class_keys(bundle.card.classes[1:])))
        if source in self._library.model_titles:
            return []
        taught = self._teacher.taught(source)
        return list(live_offers(case, source, taught.model, taught.legend))


def _annotation(case: Case) -> Path | None:
    """The viewer's own strokes are no annotation, until somebody else has changed their file."""
    drawing = load_drawing(case.slide)
    files = case.entry.annotation, *drawing.others
    return next((file for file in files if file and file != drawing.path), None)
