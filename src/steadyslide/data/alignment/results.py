"""What `align` does, from two paths to its files."""

import json
import logging
from contextlib import ExitStack, suppress
from pathlib import Path

import imagecodecs
import numpy as np

from steadyslide.core.errors import OutputError, SteadyslideError
from steadyslide.core.files import drafting, file_digest
from steadyslide.core.jobs import in_threads
from steadyslide.core.transforms import apply, inverted
from steadyslide.data.alignment.carrying import carry, read_shapes
from steadyslide.data.alignment.patches import Pair, texture
from steadyslide.data.alignment.picture import draw_alignment
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.registration import register_pair
from steadyslide.data.alignment.views import view_tissue
from steadyslide.data.alignment.warping import lies_in
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.slides.slide import fallback_mpp, open_slide

RECORD, PICTURE, ANNOTATION = "alignment.json", "alignment.png", "annotation.geojson"
FORMAT_VERSION = 1
_MAX_UNMATCHED_SHARE = 0.1
_SAMPLED_SIDE = 128

log = logging.getLogger(__name__)


def align_slides(
    fixed_path: Path, moving_path: Path, out: Path, annotation: Path | None, mpp: float | None
) -> Alignment:
    _require_replaceable(out, annotation)
    with (
        open_slide(fixed_path, fallback_mpp(fixed_path, mpp)) as fixed,
        open_slide(moving_path) as moving,
        ExitStack() as drafts,
    ):
        shapes, is_sparse = read_shapes(annotation, fixed) if annotation else ([], False)
        fixed_view, moving_view = in_threads(view_tissue, (fixed, moving))
        pair = Pair(fixed_view.in_grey(), moving_view.in_grey())
        alignment = register_pair(pair)
        carried = carry(annotation, shapes, alignment, fixed, moving) if annotation else []
        picture = draw_alignment(fixed_view, moving_view, alignment, shapes, carried)

        earlier = _require_replaceable(out, annotation)
        # All are written before any takes its place, and the record goes last.
        record = drafts.enter_context(drafting(out / RECORD))
        files = {PICTURE: drafts.enter_context(drafting(out / PICTURE))}
        files[PICTURE].write_bytes(imagecodecs.png_encode(picture, level=1))
        if annotation:
            files[ANNOTATION] = drafts.enter_context(drafting(out / ANNOTATION))
            write_geojson(files[ANNOTATION], carried, moving, is_sparse)
            _warn_of_unmatched_tissue(pair, alignment)
        content = {
            "format_version": FORMAT_VERSION,
            "fixed": str(fixed_path),
            "moving": str(moving_path),
            "files": {name: file_digest(path) for name, path in files.items()},
        }
        record.write_text(json.dumps(content | json.loads(alignment.to_json())) + "\n", "utf-8")
        for name in earlier - files.keys():  # it belongs to another alignment
            (out / name).unlink()
    return alignment


def _require_replaceable(out: Path, annotation: Path | None) -> set[str]:
    """Return the files beside the record that an earlier run wrote, and nobody has changed."""
    if out.exists() and not out.is_dir():
        raise OutputError(f"{out} is a file. Give --out a folder.")
    if annotation and annotation.resolve() == (out / ANNOTATION).resolve():
        raise OutputError(f"{annotation} would be replaced by the result. Choose another --out.")
    ours = set()
    with suppress(SteadyslideError, OSError, ValueError, LookupError, TypeError):
        text = (out / RECORD).read_bytes()
        Alignment.from_json(text)
        recorded = dict(json.loads(text)["files"])
        ours.add(RECORD)
        present = (name for name in (PICTURE, ANNOTATION) if (out / name).is_file())
        ours |= {name for name in present if file_digest(out / name) == recorded.get(name)}
    for name in (RECORD, PICTURE, *[ANNOTATION] * bool(annotation)):
        if name not in ours and (out / name).exists():
            raise OutputError(
                f"{out / name} was made or edited by you, and won't be overwritten. "
                "Move it, or choose another --out."
            )
    return ours - {RECORD}


def _warn_of_unmatched_tissue(pair: Pair, alignment: Alignment) -> None:
    """It may lie beyond FIXED's frame, or be a piece that has floated away from the others."""
    fixed, moving = (v.downscaled(v.tissue_side / _SAMPLED_SIDE) for v in (pair.fixed, pair.moving))
    has_fixed, has_moving = (texture(view.pixels)[1] for view in (fixed, moving))
    rows, columns = np.nonzero(has_moving)
    places = alignment.to_fixed(apply(moving.to_level0, np.c_[columns, rows] + 0.5))
    x, y = apply(inverted(fixed.to_level0), places).T
    inside = lies_in(fixed.box, x, y)
    unmatched = 1 - has_fixed[y[inside].astype(int), x[inside].astype(int)].sum() / max(len(x), 1)
    if unmatched > _MAX_UNMATCHED_SHARE:
        log.warning(
            "%.0f%% of the tissue of %s has no match on %s, so nothing is marked there. "
            "Look at the picture, and complete the annotation before training on it.",
            *(100 * unmatched, moving.slide.path, fixed.slide.path),
        )
