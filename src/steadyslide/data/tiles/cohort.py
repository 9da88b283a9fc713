"""The tiles of a whole cohort. A slide is cut again only if what it depends on has changed."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from steadyslide.core.errors import SlideError, SteadyslideError
from steadyslide.core.files import code_digest, digest, drafting, file_digest, write_text
from steadyslide.core.jobs import run_jobs
from steadyslide.core.progress import progress
from steadyslide.data.tiles.cutting import FACTS, SlideFacts, Tiling
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.files import slide_digest

LISTING = "slides.json"
_OURS = re.compile(r"[0-9a-f]{20}|\.[0-9a-f]{32}\.part")
_MAX_LISTED_FAILURES = 10


class TiledSlide(BaseModel, frozen=True):
    name: str
    patient: str
    domain: str
    splits: list[str]  # one for each fold
    has_labels: bool
    sha256: str
    shard: str  # the name of its folder
    facts: SlideFacts

    @property
    def hashes(self) -> tuple[str, str]:
        """Of its file, and of its picture, which the same pixels in another file share."""
        return self.sha256, self.facts.pixels_sha256


_LISTING = TypeAdapter(list[TiledSlide])


def read_listing(folder: Path) -> list[TiledSlide]:
    return _LISTING.validate_json((folder / LISTING).read_bytes())


@dataclass(frozen=True)
class Tiler:
    folder: Path
    tiling: Tiling

    def tile_cohort(self, entries: Sequence[Entry], scheduler: str | None = None) -> int:
        """Bring the folder up to date, and return how many shards are new."""
        before = set(self.folder.glob("*"))
        tiled, failures = {}, []
        with progress("Tiling", len(entries)) as advance:
            for entry, result in run_jobs(self._tile, entries, scheduler):
                if isinstance(result, str):
                    failures.append(result)
                else:
                    tiled[entry.name] = result
                advance()
        if failures:
            listed = "\n  ".join(sorted(failures)[:_MAX_LISTED_FAILURES])
            raise SlideError(f"Cannot tile {len(failures)} of {len(entries)} slides:\n  {listed}")
        slides = [tiled[name] for name in sorted(tiled)]
        write_text(self.folder / LISTING, _LISTING.dump_json(slides, indent=1).decode())
        current = {self.folder / slide.shard for slide in slides}
        for stale in set(self.folder.iterdir()) - current:
            if _OURS.fullmatch(stale.name):
                shutil.rmtree(stale)
        return len(current - before)

    def _tile(self, entry: Entry) -> TiledSlide | str:
        try:
            content = slide_digest(entry.slide)
            shard = self.folder / self._key(entry, content)
            if not shard.exists():
                with drafting(shard) as draft:
                    self.tiling.cut_slide(entry, draft)
        except SteadyslideError as error:
            return str(error)
        return TiledSlide(
            name=entry.name,
            patient=str(entry.patient),
            domain=str(entry.domain),
            splits=list(entry.splits),
            has_labels=entry.has_labels,
            sha256=content,
            shard=shard.name,
            facts=SlideFacts.model_validate_json((shard / FACTS).read_bytes()),
        )

    def _key(self, entry: Entry, content: str) -> str:
        truth = entry.annotation and file_digest(entry.annotation), entry.label
        settings = self.tiling.settings.model_dump(), self.tiling.labels.model_dump()
        task = self.tiling.cutter.__qualname__, self.tiling.read_labels.__qualname__
        code = code_digest("core", "io", "data", "tasks")
        return digest(content, truth, task, entry.mpp, settings, code)[:20]
