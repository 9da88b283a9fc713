"""Time and memory as slides and cohorts grow."""

import shapely

from benchmarks.speed.comparison import SLIDES, segment, tile
from benchmarks.speed.limit import segment_limit
from benchmarks.speed.processes import add_row, run, start_table
from benchmarks.speed.projects import TILE_PARAMS, emptied, split_project
from benchmarks.speed.slides import SIZES, slide
from steadyslide.data.tiles.cohort import read_listing

TRAINING_SLIDES = 65
HELD_OUT_SLIDES = 6  # in validation, and in test


def _time_and_memory(cost):
    return f"{cost.seconds:.1f} s", f"{cost.gib:.2f} GiB"


def _measure_slides(bench, title, slides):
    work = bench.work
    columns = "`tile`", "Peak", "`segment`", "Peak", "Over the limit"
    start_table(work, title, "Slide", "Tissue", *columns)
    for size, layout, suffix in slides:
        path = slide(work, bench.size(size), layout, suffix)
        tiled, _ = tile(work, path)
        emptied(work / "runs/tile")  # before its gigabytes are flushed during the next run
        segmented, _, summary = segment(work, path, bench.model)
        limit = sum(segment_limit(path, bench.model, summary["tissue_area_mm2"]))
        add_row(
            work,
            "{width:,} × {height:,} px, ".format(**summary["size"]) + f"{layout} {suffix.upper()}",
            f"{summary['tissue_area_mm2']:.0f} mm²",
            *_time_and_memory(tiled),
            *_time_and_memory(segmented),
            f"{segmented.seconds / limit:.2f}×",
        )


def tenfold(bench):
    slides = [(size, *kind) for kind in SLIDES[:2] for size in ("base", "large")]
    _measure_slides(bench, "Ten times the tissue", slides)


def flat(bench):
    _measure_slides(bench, "No pyramid", [("flat", "sparse", "svs")])


def million(bench):
    """Each split's slides are hard links to one file, so they also share one shard."""
    work, size = bench.work, bench.size("base")
    width, height = SIZES[size]
    outline = work / "runs/left.geojson"
    outline.write_text(shapely.to_geojson(shapely.box(0, 0, width / 2, height)))
    slides = {
        "train": [slide(work, size, "dense")] * TRAINING_SLIDES,
        "val": [slide(work, size, "sparse", first_image=6)] * HELD_OUT_SLIDES,
        "test": [slide(work, size, "sparse", first_image=12)] * HELD_OUT_SLIDES,
    }
    rows = [
        {"slide": path, "annotation": outline, "split": split}
        for split, paths in slides.items()
        for path in paths
    ]
    params = TILE_PARAMS | {
        "validate": {
            "min_annotation_on_tissue": 0,
            # The mosaics share images, which does not matter to a timing.
            "not_duplicates": [[f"p{number}-slide.svs" for number in range(len(rows))]],
        },
        "runs": {"stability": {"alpha": 1, "distortion": "stain"}},
    }
    project = split_project(work / "runs/million", rows, params)
    run("steadyslide", "tile", cwd=project)
    listing = read_listing(project / "tiles")
    train, val, test = (sum(s.facts.labelled for s in listing if s.splits == [n]) for n in slides)
    title = f"{train:,} training, {val:,} validation and {test:,} test tiles"
    start_table(work, title, "Stage", "Time", "Peak")
    stages = "validate", "train stability", "evaluate stability", "baseline", "search", "select"
    for stage in *stages, "report":
        cost = run("steadyslide", *stage.split(), cwd=project)
        add_row(work, f"`{stage}`", *_time_and_memory(cost))
