"""The result files of `segment`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import shapely
from PIL import Image

from steadyslide.annotations.faults import one_slides_file
from steadyslide.annotations.geojson import write_geojson
from steadyslide.annotations.ndpa import write_ndpa
from steadyslide.annotations.shapes import Shape
from steadyslide.annotations.truth import load_region
from steadyslide.batch.entry import Entry
from steadyslide.batch.folders import Summary
from steadyslide.batch.jobs import in_threads
from steadyslide.batch.results import Batch, Outcome, process_slides
from steadyslide.errors import SettingsError
from steadyslide.files import file_digest
from steadyslide.inference.bundle import Bundle
from steadyslide.inference.outlines import trace_outlines
from steadyslide.inference.pictures import TARGET_COLOUR, thumbnail, tinted, write_pyramid
from steadyslide.inference.segment import Segmentation, segment_slide
from steadyslide.slides.files import slide_digest
from steadyslide.slides.slide import Slide, open_slide
from steadyslide.slides.tissue import Tissue, find_tissue

Export = Literal["geojson", "ndpa"]

_TRACED_CELLS = 500_000  # per band; tracing takes some 40 bytes for each


def segment_slides(
    entries: Sequence[Entry],
    bundle: Bundle,
    out: Path,
    roi: Path | None = None,
    export: Export = "geojson",
    scheduler: str | None = None,
) -> list[Outcome]:
    if export not in get_args(Export):
        raise SettingsError(f"Cannot export as {export}. Choose {' or '.join(get_args(Export))}.")
    segmenter = _Segmenter(bundle, roi and one_slides_file(roi, "--roi", len(entries)), export)
    batch = Batch("segment", segmenter.write, slide_digest, segmenter.fingerprint)
    return process_slides(batch, entries, out, scheduler)


@dataclass(frozen=True)
class _Segmenter:
    bundle: Bundle
    roi: Path | None
    export: Export

    def fingerprint(self, _: Entry) -> object:
        return self.bundle.digest, self.roi and file_digest(self.roi), self.export

    def write(self, entry: Entry, folder: Path) -> Summary:
        started = time.perf_counter()
        with open_slide(entry.slide, entry.mpp) as slide:
            mpp = slide.require_mpp()
            roi = load_region(self.roi, slide) if self.roi else None
            tissue = find_tissue(slide)
            surveyed = time.perf_counter()
            result = segment_slide(slide, tissue, self.bundle, roi)
            predicted = time.perf_counter()

            def write_pictures() -> None:
                write_pyramid(folder / "probability.tif", result.probability, mpp, smooth=True)
                write_pyramid(folder / "mask.tif", result.mask, mpp, smooth=False)
                _write_overlay(folder / "overlay.jpg", slide, tissue, result)

            writers = (lambda: self._write_regions(folder, slide, result), write_pictures)
            regions, _ = in_threads(lambda write: write(), writers)
            cell_mm2 = result.grid.scale_x * mpp[0] * result.grid.scale_y * mpp[1] / 1e6
            return {
                "target": self.bundle.card.classes[1],
                "target_area_mm2": round(result.target_cells * cell_mm2, 6),
                "tissue_area_mm2": round(result.tissue_cells * cell_mm2, 6),
                "regions": regions,
                "out_of_domain": result.out_of_domain,
                "unreadable_regions": [box._asdict() for box in slide.unreadable],
                "size": {"width": slide.width, "height": slide.height},
                "slide_mpp": {"x": mpp[0], "y": mpp[1]},
                "map_scale": {"x": result.grid.scale_x, "y": result.grid.scale_y},
                "model": self.bundle.identity,
                "settings": {"roi": self.roi and self.roi.name, "provider": self.bundle.provider},
                "timings": {
                    "tissue_s": round(surveyed - started, 3),
                    "prediction_s": round(predicted - surveyed, 3),
                    "writing_s": round(time.perf_counter() - predicted, 3),
                },
            }

    def _write_regions(self, folder: Path, slide: Slide, result: Segmentation) -> int:
        bands = result.mask.bands(max(_TRACED_CELLS // result.grid.width, 1))
        polygons = trace_outlines((band > 0 for band in bands), result.grid)
        # The map's last cells overhang the slide. Only those are copied: all may fill 200 MB.
        ends = shapely.bounds(polygons)[:, 2:]
        overhang = (ends[:, 0] > slide.width) | (ends[:, 1] > slide.height)
        frame = shapely.box(0, 0, slide.width, slide.height)
        polygons = [
            part
            for polygon, is_cut in zip(polygons, overhang, strict=True)
            for part in (shapely.get_parts(polygon & frame) if is_cut else [polygon])
        ]
        name, colour = self.bundle.card.classes[1], "#" + bytes(TARGET_COLOUR).hex()
        shapes = [Shape(part, name, colour) for part in polygons if part.area]
        write_geojson(folder / "regions.geojson", shapes, slide)
        if self.export == "ndpa":
            write_ndpa(folder / "regions.ndpa", shapes, slide)
        return len(shapes)


def _write_overlay(path: Path, slide: Slide, tissue: Tissue, result: Segmentation) -> None:
    image, grid = thumbnail(slide, tissue)
    Image.fromarray(tinted(image, result.mask.window(grid, grid.box) > 0)).save(path, quality=88)
