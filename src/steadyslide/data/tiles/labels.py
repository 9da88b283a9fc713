"""Which kind of labels a task learns from, and is scored against."""

from steadyslide.data.labels.base import Labels, LabelSource
from steadyslide.data.labels.points import point_labels
from steadyslide.data.labels.regions import image_labels, object_labels, region_labels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.data import Task, TileSettings
from steadyslide.settings.evaluation import PostProcessing
from steadyslide.settings.labels import LabelSettings


def load_labels(
    entry: Entry,
    slide: Slide,
    tissue: Tissue,
    task: Task,
    settings: LabelSettings,
    tile: TileSettings,
    post_processing: PostProcessing,
) -> Labels:
    limit = tissue if task == "pixels" else None
    source = LabelSource(slide, settings, entry.annotation, entry.label, limit, tile)
    if task == "points":
        return point_labels(source)
    if post_processing.vote:
        return image_labels(source)
    return object_labels(source) if post_processing.objects else region_labels(source)
