"""The result files of `segment`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from PIL import Image

from steadyslide.core.drawing import class_colour
from steadyslide.core.errors import SettingsError
from steadyslide.core.files import file_digest
from steadyslide.core.geometry import Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.core.legend import with_legend
from steadyslide.data.labels.regions import region_of_interest
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.inference.pictures import thumbnail, write_pyramid
from steadyslide.inference.segment import segment_slide
from steadyslide.io.annotations.faults import one_slides_file
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.batch import Batch, Outcome, process_slides
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.index import OVERLAY, Card, index_writer
from steadyslide.io.results.summary import SegmentSummary
from steadyslide.io.results.table import write_lines
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import Slide, fallback_mpp, open_slide
from steadyslide.models.bundle import Bundle
from steadyslide.tasks import all_tasks, task_of
from steadyslide.tasks.prediction import Canvas
from steadyslide.tasks.segmentation import Detections, Segmentation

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
    index = index_writer(out, "Results", segment_card)
    return process_slides(batch, entries, out, scheduler, index)


@dataclass(frozen=True)
class _Segmenter:
    bundle: Bundle
    roi: Path | None
    export: Export

    def fingerprint(self, _: Entry) -> object:
        return self.bundle.identity, self.roi and file_digest(self.roi), self.export

    def write(self, entry: Entry, folder: Path) -> Summary:
        started, card, task = time.perf_counter(), self.bundle.card, task_of(self.bundle.card)
        with open_slide(entry.slide, entry.mpp) as slide:
            mpp = slide.require_mpp() if card.mpp else slide.mpp
            roi = region_of_interest(self.roi, slide) if self.roi else None
            tissue = find_tissue(slide).keeping(roi.outlined if roi else None)
            surveyed = time.perf_counter()
            result = segment_slide(slide, tissue, self.bundle, roi)
            predicted, found = time.perf_counter(), Detections(card.classes)

            def write_shapes() -> None:
                shapes = found.passing(task.shapes(result))
                if self.export == "ndpa":  # its writer needs them all at once
                    write_ndpa(folder / "regions.ndpa", held := list(shapes), slide)
                    shapes = iter(held)
                write_geojson(folder / "regions.geojson", shapes, slide)
                if column := task.detection_column(card):
                    write_lines(folder / "objects.csv", found.table(column))

            def write_pictures() -> None:
                write_pyramid(folder / "probability.tif", result.probability, mpp, smooth=True)
                write_pyramid(folder / "mask.tif", result.mask, mpp, smooth=False)
                overlay = draw_overlay(slide, tissue, result)
                Image.fromarray(overlay).save(folder / OVERLAY, quality=88)

            list(in_threads(lambda write: write(), (write_shapes, write_pictures)))
            return _findings(result, found) | {
                "out_of_domain": result.out_of_domain,
                "unreadable_regions": [box._asdict() for box in slide.unreadable],
                "size": {"width": slide.width, "height": slide.height},
                "slide_mpp": mpp and {"x": mpp[0], "y": mpp[1]},
                "map_scale": {"x": result.grid.scale_x, "y": result.grid.scale_y},
                "model": self.bundle.identity,
                "settings": {
                    "roi": self.roi and self.roi.name,
                    "provider": self.bundle.provider,
                    "task": task.name,
                },
                "timings": {
                    "tissue_s": round(surveyed - started, 3),
                    "prediction_s": round(predicted - surveyed, 3),
                    "writing_s": round(time.perf_counter() - predicted, 3),
                },
            }


def draw_overlay(slide: Slide, tissue: Tissue, result: Segmentation) -> Pixels:
    image, grid = thumbnail(slide, tissue)
    canvas = Canvas(image, result.card, grid, slide.grid(result.card.mpp))
    drawn = task_of(result.card).draw(canvas, result.classes(grid, grid.box), result.records)
    targets = enumerate(result.card.classes[1:], 1)
    return with_legend(drawn, {name: class_colour(number) for number, name in targets})


def segment_card(stored: Summary) -> Card:
    summary = SegmentSummary.model_validate(stored)
    task = summary.settings.task or ("votes" if summary.vote else "pixels")  # 0.1.0 named none
    found, *warnings = all_tasks()[task].describe(summary)
    warnings += filter(None, [summary.out_of_domain, summary.model.get("warning")])
    if damaged := summary.unreadable_regions:
        warnings.append(f"{len(damaged)} unreadable regions count as glass.")
    headline = f"{found} in {summary.tissue.describe('tissue')} ({summary.settings.provider})"
    return Card(headline, warnings)


def _findings(result: Segmentation, found: Detections) -> Summary:
    task, (_, *names) = task_of(result.card), result.card.classes
    summary: Summary = {"target": names[0] if len(names) == 1 else None} | task.findings(result)
    summary |= task.amount(result, found, list(range(1, len(names) + 1))).as_keys("target")
    summary |= result.area(result.tissue_cells).as_keys("tissue")
    if len(names) > 1:
        summary["classes"] = {
            name: task.amount(result, found, [number]).model_dump(exclude_unset=True)
            for number, name in enumerate(names, 1)
        }
    return summary | {"regions": found.shapes}
