"""`measure`: each slide's read-outs and result files."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from steadyslide.core.errors import BundleError, SettingsError, SlideError
from steadyslide.core.files import file_digest
from steadyslide.data.labels.regions import region_of_interest
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.inference.segment import segment_slide
from steadyslide.io.annotations.faults import one_slides_file
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.batch import Batch, Outcome, process_slides
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.table import write_table
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import fallback_mpp, open_slide
from steadyslide.models.bundle import Bundle
from steadyslide.readouts.cells import cell_finder
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.density import read_density
from steadyslide.readouts.epithelium import Source, choose_source
from steadyslide.readouts.pages import require_own_index, write_index, write_page
from steadyslide.readouts.survey import Survey, Surveyor
from steadyslide.settings.readouts import Marker, MeasureSettings

_MAX_MPP_FOR_CELLS = 1.5
_MAX_MPP_FOR_HEIGHT = 4
_EXCLUDING_IN_BATCHES = 'There, outlines of the class "exclude" in an annotation are left out.'


def measure_slides(
    entries: Sequence[Entry],
    *,
    marker: Marker,
    epithelium: Bundle | Path | None,
    out: Path,
    exclude: Path | None = None,
    cells: Bundle | None = None,
    settings: MeasureSettings | None = None,
    scheduler: str | None = None,
    mpp: float | None = None,
) -> list[Outcome]:
    """Measure each slide into its own folder in `out`.

    `epithelium` is a model or its folder, an annotation file, a folder of `segment`'s results, or
    None for each entry's own annotation. `cells` is a model that replaces the cell detector.
    `mpp` is for slides that state none.
    """
    if marker not in get_args(Marker):
        raise SettingsError(f"The marker is one of {', '.join(get_args(Marker))}, not {marker!r}.")
    if cells and marker == "p16":
        raise SettingsError("p16 is measured by area, not by cells. Leave --cells out.")
    settings = settings or MeasureSettings()
    if cells and cells.card.task == "tiles":
        raise BundleError(f"{cells.card.name} classifies whole tiles. Give --cells a points model.")
    if cells and len(cells.card.classes) > 2:
        raise BundleError(f"{cells.card.name} has several classes. Give --cells a model of one.")
    measurer = _Measurer(
        marker,
        choose_source(epithelium, entries, settings.labels),
        exclude and one_slides_file(exclude, "--exclude", len(entries), _EXCLUDING_IN_BATCHES),
        cells,
        settings,
    )
    require_own_index(out)
    fallback = partial(fallback_mpp, mpp=mpp)
    batch = Batch("measure", measurer.write, slide_digest, measurer.fingerprint, fallback)
    return process_slides(batch, entries, out, scheduler, partial(write_index, out))


@dataclass(frozen=True)
class _Measurer:
    marker: Marker
    source: Source
    exclude: Path | None
    cell_model: Bundle | None
    settings: MeasureSettings

    def fingerprint(self, entry: Entry) -> object:
        return (
            self.marker,
            self.source.fingerprint(entry),
            self.exclude and file_digest(self.exclude),
            self.cell_model and self.cell_model.digest,
            self.settings.model_dump(),
        )

    def write(self, entry: Entry, folder: Path) -> Summary:
        started = time.perf_counter()
        with open_slide(entry.slide, entry.mpp) as slide:
            mpp = slide.require_mpp()
            if slide.fluorescence:
                raise SlideError(f"{slide.path} has no DAB to measure: {slide.fluorescence}")
            excluded = region_of_interest(self.exclude, slide) if self.exclude else None
            tissue = find_tissue(slide)
            epithelium = self.source.load(entry, slide, tissue)
            doubts, cell_map = [epithelium.out_of_domain, *epithelium.warnings], None
            if self.cell_model:
                found = segment_slide(slide, tissue, self.cell_model)
                cell_map = cell_finder(found, self.cell_model.card)
                doubts.append(found.out_of_domain and f"Cell model: {found.out_of_domain}")
            surveyor = Surveyor(
                slide, tissue, epithelium.window, self.marker, self.settings, excluded, cell_map
            )
            survey = surveyor.survey()
            self._require_no_eosin(survey, slide.path)
            if self.marker == "p16":
                from steadyslide.readouts.p16 import read_p16  # SciPy is slow to import

                readout = read_p16(survey, self.settings.p16)
            else:
                readout = read_density(survey, self.marker)
            doubts += [*_doubts(surveyor, survey), *readout.warnings]
            summary = {
                "marker": self.marker,
                **readout.figures,
                "warnings": list(filter(None, doubts)),
                "out_of_domain": epithelium.out_of_domain,
                "unreadable_regions": [box._asdict() for box in slide.unreadable],
                "slide_mpp": {"x": mpp[0], "y": mpp[1]},
                "epithelium": epithelium.origin,
                "settings": self._record(surveyor.white),
            }
            write_geojson(folder / "measurements.geojson", readout.shapes, slide)
            if readout.rows:
                write_table(folder / "heights.csv", readout.rows)
            write_page(folder, entry.name, slide, tissue, readout, summary)
        return summary | {"timings": {"total_s": round(time.perf_counter() - started, 3)}}

    def _require_no_eosin(self, survey: Survey, slide: Path) -> None:
        share = survey.tally.like_eosin / max(survey.tally.stained, 1)
        if share > self.settings.stains.max_eosin_share:
            raise SlideError(
                f"{slide} looks like H&E, not haematoxylin and DAB: {share:.0%} of its tissue is "
                f"pink. Measure the {self.marker} slide; or, if this is it, give its stain "
                "vectors or a higher stains.max_eosin_share in a --settings file."
            )

    def _record(self, white: Sequence[float]) -> Summary:
        unused = "cells" if self.marker == "p16" else "p16"
        record = self.settings.model_dump(exclude={unused})
        record["stains"]["glass"] = [round(value, 1) for value in white]
        return record | {
            "exclude": self.exclude and self.exclude.name,
            "cell_model": self.cell_model and self.cell_model.identity,
        }


def _doubts(surveyor: Surveyor, survey: Survey) -> list[str]:
    slide, is_p16 = surveyor.slide, surveyor.marker == "p16"
    mpp = max(slide.require_mpp())
    checks = {
        "No epithelium was found.": not survey.tally.areas[Compartment.EPITHELIUM],
        "No DAB was found. Check that the stain worked.": not (
            survey.tally.positive or len(survey.cells)
        ),
        "The slide shows no glass, so pure white stands in for it.": not (
            surveyor.tissue.glass_rgb or surveyor.settings.stains.glass
        ),
        f"At {mpp:.3g} µm/px the scan is too coarse for this read-out.": mpp
        > (_MAX_MPP_FOR_HEIGHT if is_p16 else _MAX_MPP_FOR_CELLS),
        "Parts of the slide are unreadable, and were left out.": bool(slide.unreadable),
    }
    return [doubt for doubt, applies in checks.items() if applies]
