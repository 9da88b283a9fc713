"""Stored results of `tissue`, `segment` and `measure`, and the slides that they belong to."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from steadyslide.core.cache import Cache
from steadyslide.core.errors import SettingsError
from steadyslide.io.results.folders import SUMMARY, Summary, read_summary
from steadyslide.io.results.ledger import read_failures
from steadyslide.io.slides.files import main_file, slide_digest

_MODEL_ID_DIGITS = 12
_REMEMBERED = 10_000


def model_id(digest: str) -> str:
    return digest[:_MODEL_ID_DIGITS]


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: Summary
    written: float

    @property
    def command(self) -> str:
        return str(self.summary["provenance"]["command"])

    @property
    def slide(self) -> Path:
        return Path(self.summary["provenance"]["slide_path"])

    @property
    def model(self) -> str | None:
        return model_id(self.summary["model"]["digest"]) if self.command == "segment" else None

    @property
    def warnings(self) -> list[str]:
        found = [*self.summary.get("warnings", ()), self.summary.get("out_of_domain")]
        return list(dict.fromkeys(filter(None, found)))


class Found(NamedTuple):
    results: list[Result]  # the latest is last
    warnings: list[str]  # about those that the slide lacks


class Results:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.all: list[Result] = []
        self._failures = defaultdict[str, list[str]](list)
        for folder in folders:
            if not (found := list(self._below(folder))) and not self._failures:
                raise SettingsError(
                    f"{folder} holds no results. Give --results the --out folder of `tissue`, "
                    "`segment` or `measure`, or a folder above those."
                )
            self.all += found
        self._by_name = defaultdict[str, list[Result]](list)
        for result in sorted(self.all, key=lambda result: result.written):
            for name in {result.slide.name, result.slide.resolve().name}:
                self._by_name[name].append(result)
        self._found = Cache[Found](_REMEMBERED)

    def of(self, slide: Path) -> Found:
        changed = main_file(slide).stat().st_ctime
        return self._found.get((slide, changed), lambda: self._find(slide, changed))

    def _find(self, slide: Path, changed: float) -> Found:
        """A slide's content is hashed only if it has been moved or touched since."""
        place, content = slide.resolve(), ""
        own, warnings = [], list(self._failures.get(str(place), ()))
        for result in self._by_name.get(slide.name) or self._by_name.get(place.name, []):
            is_here = result.slide.resolve() == place
            is_known = is_here and changed <= result.written
            content = content or ("" if is_known else slide_digest(slide))
            if is_known or content == result.summary["provenance"]["slide_sha256"]:
                own.append(result)
            elif is_here:
                warnings.append(
                    f"The file has changed since {result.folder} was written, so that is not "
                    f"shown. Run `{result.command}` again."
                )
        return Found(own, warnings)

    def _below(self, top: Path) -> Iterator[Result]:
        for parent, folders, _ in os.walk(top):
            folder = Path(parent)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for slide, cause in read_failures(folder).items():
                self._failures[str(slide.resolve())].append(cause)
            if summary := read_summary(folder):
                yield Result(folder, summary, (folder / SUMMARY).stat().st_mtime)
