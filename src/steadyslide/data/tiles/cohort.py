"""The tiles of a whole cohort. A slide is cut again only if what it depends on has changed."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from steadyslide.core.errors import SlideError, SteadyslideError, list_faults
from steadyslide.core.files import code_digest, digest, drafting, file_digest, write_text
from steadyslide.core.jobs import Item, Result, run_jobs
from steadyslide.core.progress import progress
from steadyslide.data.tiles.cutting import FACTS, SlideFacts, Tiling
from steadyslide.data.tiles.pairs import PAIR_LISTING, PAIRS, Pair, cut_pair
from steadyslide.io.manifests.entry import Entry, by_section
from steadyslide.io.slides.files import slide_digest

LISTING = "slides.json"
_OURS = re.compile(r"[0-9a-f]{20}|\.[0-9a-f]{32}\.part")
_CODE = "core", "io", "data", "tasks"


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

    @property
    def content(self) -> tuple[object, ...]:
        """What its tiles hold, given the settings. Labels can be written in many ways."""
        return self.sha256, self.facts.mpp, self.has_labels, self.facts.labels_sha256 or self.shard


class TilingError(SlideError):
    def __init__(self, message: str, others: Sequence[TiledSlide]) -> None:
        super().__init__(message)
        self.others = others  # they were tiled, and may have faults of their own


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
        failures: list[str] = []
        slides = _each("Tiling", self._tile, entries, scheduler, failures)
        slides.sort(key=lambda slide: slide.name)
        contents = {slide.name: slide.sha256 for slide in slides}
        rescans = [
            (first, one, contents[first.name] + contents[one.name])
            for first, *others in by_section(entries)
            for one in others
            if contents.keys() >= {first.name, one.name}
        ]
        pairs = _each("Aligning", self._pair, rescans, scheduler, failures)
        pairs.sort(key=lambda pair: pair.rescan)
        if failures:
            title = f"Tiling failed for {len(failures)} of {len(entries)} slides:"
            raise TilingError(list_faults([title, *sorted(failures)]), slides)
        write_text(self.folder / PAIRS, PAIR_LISTING.dump_json(pairs, indent=1).decode())
        write_text(self.folder / LISTING, _LISTING.dump_json(slides, indent=1).decode())
        current = {self.folder / slide.shard for slide in slides}
        for stale in (
            set(self.folder.iterdir()) - current - {self.folder / pair.shard for pair in pairs}
        ):
            if _OURS.fullmatch(stale.name):
                shutil.rmtree(stale)
        return len(current - before)

    def _pair(self, scans: tuple[Entry, Entry, str]) -> Pair:
        reference, rescan, content = scans
        sizes = reference.mpp, rescan.mpp, self.tiling.settings.mpp, self.tiling.settings.size
        shard = self.folder / digest(content, sizes, code_digest(*_CODE))[:20]
        if not shard.exists():
            with drafting(shard) as draft:
                cut_pair(reference, rescan, self.tiling.settings, draft)
        return Pair(reference=reference.name, rescan=rescan.name, shard=shard.name)

    def _tile(self, entry: Entry) -> TiledSlide:
        content = slide_digest(entry.slide)
        shard = self.folder / self._key(entry, content)
        if not shard.exists():
            with drafting(shard) as draft:
                self.tiling.cut_slide(entry, draft)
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
        return digest(content, truth, task, entry.mpp, settings, code_digest(*_CODE))[:20]


def _each(
    title: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    scheduler: str | None,
    failures: list[str],
) -> list[Result]:
    results = []
    with progress(title, len(items)) as advance:
        for _, result in run_jobs(partial(_attempt, work), items, scheduler):
            if isinstance(result, str):
                failures.append(result)
            else:
                results.append(result)
            advance()
    return results


def _attempt(work: Callable[[Item], Result], item: Item) -> Result | str:
    try:
        return work(item)
    except SteadyslideError as error:
        return str(error)
