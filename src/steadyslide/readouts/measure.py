"""`measure`: each slide's read-out and result files."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from steadyslide.core.errors import SettingsError, SlideError
from steadyslide.core.files import file_digest
from steadyslide.data.labels.regions import region_of_interest
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.annotations.faults import one_slides_file
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.batch import Batch, Outcome, process_slides
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.index import index_writer
from steadyslide.io.results.table import write_table
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import fallback_mpp, open_slide
from steadyslide.models.bundle import Bundle
from steadyslide.readouts import MARKERS
from steadyslide.readouts.blocks import map_slide
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.estimation import require_ihc
from steadyslide.readouts.pages import measure_card, write_page
from steadyslide.readouts.pictures import draw_views
from steadyslide.readouts.readout import Readout
from steadyslide.readouts.result import KINDS, MeasureSettings, Result
from steadyslide.readouts.sources import (
    Epithelium,
    basal_lines,
    choose_source,
    find_cells,
    require_cell_model,
)
from steadyslide.readouts.stains import StainProfile
from steadyslide.settings.readouts import CommonSettings

_EXCLUDING_IN_BATCHES = 'There, outlines of the class "exclude" in an annotation are left out.'
_BASAL_IN_BATCHES = 'There, lines of the class "basal" in an annotation mark the base.'
_NO_GLASS = "The slide shows no glass, so its brightest colour stands in for white."
_TOO_COARSE = "At {:.3g} µm/px the scan is too coarse for this read-out."


def measure_slides(
    entries: Sequence[Entry],
    *,
    marker: str,
    epithelium: Bundle | Path | None,
    out: Path,
    exclude: Path | None = None,
    basal: Path | None = None,
    cells: Bundle | None = None,
    settings: CommonSettings | None = None,
    scheduler: str | None = None,
    mpp: float | None = None,
) -> list[Outcome]:
    """Measure each slide into its own folder in `out`.

    `epithelium` is a model or its folder, an annotation file, a folder of `segment`'s results, or
    None for each entry's own annotation. `cells` is a model that replaces the cell detector.
    `mpp` is for slides that state none.
    """
    if marker not in MARKERS:
        raise SettingsError(f"The marker is one of {', '.join(MARKERS)}, not {marker!r}.")
    settings = settings or MeasureSettings()
    readout: Readout = getattr(settings, KINDS[marker].section)
    if cells and not readout.counts_cells:
        raise SettingsError(f"{marker} is measured by area, not by cells. Leave --cells out.")
    measurer = _Measurer(
        marker,
        readout,
        settings,
        cells and require_cell_model(cells),
        choose_source(epithelium, entries, settings.labels),
        exclude and one_slides_file(exclude, "--exclude", len(entries), _EXCLUDING_IN_BATCHES),
        basal and one_slides_file(basal, "--basal", len(entries), _BASAL_IN_BATCHES),
    )
    index = index_writer(out, "Measurements", measure_card, required=True)
    fallback = partial(fallback_mpp, mpp=mpp)
    batch = Batch("measure", measurer.write, slide_digest, measurer.fingerprint, fallback)
    return process_slides(batch, entries, out, scheduler, index)


@dataclass(frozen=True)
class _Measurer:
    marker: str
    readout: Readout
    settings: CommonSettings
    cell_model: Bundle | None
    source: Callable[[Entry], Epithelium]
    exclude: Path | None
    basal: Path | None

    def fingerprint(self, entry: Entry) -> object:
        return (
            self.marker,
            self.source(entry).fingerprint(),
            [path and file_digest(path) for path in (self.exclude, self.basal)],
            self.cell_model and self.cell_model.identity,
            self.settings.model_dump(),
        )

    def write(self, entry: Entry, folder: Path) -> Summary:
        started, epithelium = time.perf_counter(), self.source(entry)
        readout, stains = self.readout, self.settings.stains
        with open_slide(entry.slide, entry.mpp) as slide:
            mpp = slide.require_mpp()
            if slide.fluorescence:
                raise SlideError(f"{slide.path} has no DAB to measure: {slide.fluorescence}")
            excluded = region_of_interest(self.exclude, slide) if self.exclude else None
            lines = basal_lines(slide, epithelium, self.basal)
            tissue = find_tissue(slide)
            window, tissue, out_of_domain = epithelium.load(slide, tissue)
            profile = require_ihc(slide, tissue, stains)
            cell_finder, cell_warning = find_cells(slide, tissue, self.cell_model)
            found = map_slide(slide, tissue, window, readout, profile, excluded, cell_finder)
            measured = readout.measure(replace(found, basal_lines=lines), MARKERS[self.marker])
            checks = {
                "No epithelium was found.": not found.areas[Compartment.EPITHELIUM],
                "No DAB was found. Check that the stain worked.": not found.positives.any(),
                _NO_GLASS: not (stains.glass or tissue.glass_rgb),
                _TOO_COARSE.format(max(mpp)): max(mpp) > readout.max_mpp,
                "Parts of the slide are unreadable, and were left out.": slide.unreadable,
            }
            warnings = [out_of_domain, epithelium.warning, cell_warning]
            warnings.append(epithelium.origin.get("model", {}).get("warning"))
            warnings += [*filter(checks.get, checks), *measured.warnings]
            result = Result(
                marker=self.marker,
                figures=measured.figures,
                warnings=list(filter(None, warnings)),
                out_of_domain=out_of_domain,
                unreadable_regions=[box._asdict() for box in slide.unreadable],
                slide_mpp={"x": mpp[0], "y": mpp[1]},
                epithelium=epithelium.origin,
                settings=self._record(profile),
            )
            write_geojson(folder / "measurements.geojson", measured.shapes, slide)
            for name, rows in measured.tables.items():
                write_table(folder / name, rows)
            write_page(folder, entry.name, result, draw_views(slide, tissue, readout, measured))
        return result.summary() | {"timings": {"total_s": round(time.perf_counter() - started, 3)}}

    def _record(self, profile: StainProfile) -> Summary:
        estimated = asdict(profile)
        return {
            "stains": estimated.pop("settings").model_dump(),
            "estimated": estimated,
            self.readout.section: self.readout.model_dump(),
            "labels": self.settings.labels.model_dump(),
            "exclude": self.exclude and self.exclude.name,
            "basal": self.basal and self.basal.name,
            "cell_model": self.cell_model and self.cell_model.identity,
        }
