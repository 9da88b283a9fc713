"""The result files of `segment`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from PIL import Image

from steadyslide.core.errors import SettingsError
from steadyslide.core.files import file_digest
from steadyslide.core.geometry import Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.data.labels.regions import region_of_interest
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.inference.findings import Census, findings
from steadyslide.inference.pictures import thumbnail, with_classes, with_points, write_pyramid
from steadyslide.inference.regions import shapes_of
from steadyslide.inference.segment import Segmentation, mask_values, segment_slide
from steadyslide.io.annotations.faults import one_slides_file
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.batch import Batch, Outcome, process_slides
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.table import write_lines
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import Slide, fallback_mpp, open_slide
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard

Export = Literal["geojson", "ndpa"]


def segment_slides(
    entries: Sequence[Entry],
    bundle: Bundle,
    out: Path,
    roi: Path | None = None,
    export: Export = "geojson",
    scheduler: str | None = None,
    mpp: float | None = None,
) -> list[Outcome]:
    if export not in get_args(Export):
        raise SettingsError(f"Cannot export as {export}. Choose {' or '.join(get_args(Export))}.")
    segmenter = _Segmenter(bundle, roi and one_slides_file(roi, "--roi", len(entries)), export)
    fallback = partial(fallback_mpp, mpp=mpp)
    batch = Batch("segment", segmenter.write, slide_digest, segmenter.fingerprint, fallback)
    return process_slides(batch, entries, out, scheduler)


@dataclass(frozen=True)
class _Segmenter:
    bundle: Bundle
    roi: Path | None
    export: Export

    def fingerprint(self, _: Entry) -> object:
        return self.bundle.digest, self.roi and file_digest(self.roi), self.export

    def write(self, entry: Entry, folder: Path) -> Summary:
        started, card = time.perf_counter(), self.bundle.card
        with open_slide(entry.slide, entry.mpp) as slide:
            mpp = slide.require_mpp() if card.mpp else slide.mpp
            roi = region_of_interest(self.roi, slide) if self.roi else None
            tissue = find_tissue(slide)
            surveyed = time.perf_counter()
            result = segment_slide(slide, tissue, self.bundle, roi)
            predicted, census = time.perf_counter(), Census(card)

            def write_shapes() -> None:
                shapes = census.passing(shapes_of(result, card, slide))
                if self.export == "ndpa":  # its writer needs them all at once
                    write_ndpa(folder / "regions.ndpa", held := list(shapes), slide)
                    shapes = iter(held)
                write_geojson(folder / "regions.geojson", shapes, slide)
                if census.counts:
                    write_lines(folder / "objects.csv", census.table())

            def write_pictures() -> None:
                write_pyramid(folder / "probability.tif", result.probability, mpp, smooth=True)
                write_pyramid(folder / "mask.tif", result.mask, mpp, smooth=False)
                overlay = _overlay(slide, tissue, result, card)
                Image.fromarray(overlay).save(folder / "overlay.jpg", quality=88)

            list(in_threads(lambda write: write(), (write_shapes, write_pictures)))
            return findings(result, census, slide) | {
                "out_of_domain": result.out_of_domain,
                "unreadable_regions": [box._asdict() for box in slide.unreadable],
                "size": {"width": slide.width, "height": slide.height},
                "slide_mpp": mpp and {"x": mpp[0], "y": mpp[1]},
                "map_scale": {"x": result.grid.scale_x, "y": result.grid.scale_y},
                "model": self.bundle.identity,
                "settings": {"roi": self.roi and self.roi.name, "provider": self.bundle.provider},
                "timings": {
                    "tissue_s": round(surveyed - started, 3),
                    "prediction_s": round(predicted - surveyed, 3),
                    "writing_s": round(time.perf_counter() - predicted, 3),
                },
            }


def _overlay(slide: Slide, tissue: Tissue, result: Segmentation, card: ModelCard) -> Pixels:
    image, grid = thumbnail(slide, tissue)
    if card.task == "points":
        points = result.points[:, :3] / (grid.scale_x, grid.scale_y, 1)
        cells = card.post_processing.clear_um / card.cell_um
        return with_points(image, points, cells * result.grid.scale_x / grid.scale_x)
    classes = result.mask.window(grid, grid.box) // mask_values(card)[1]
    return with_classes(image, classes, len(card.classes))
