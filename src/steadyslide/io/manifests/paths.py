"""Paths in a manifest that was written on another computer."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from steadyslide.io.slides.scenes import SCENE_NAME, scene_path


class PathFinder:
    """Finds files under a folder, despite another system's case, accents or drive letters."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, written: str) -> Path:
        """Return the file that is meant, or else the path as it is written."""
        plain = self._folder / written
        if os.path.exists(plain):  # noqa: PTH110 - Path.exists raises for overlong names
            return plain
        if (scene := SCENE_NAME.fullmatch(written)) and os.path.exists(file := self.find(scene[1])):  # noqa: PTH110
            return scene_path(file, int(scene[2]))
        foreign = PureWindowsPath(written)
        # A path from a drive or a share is looked for by its ends, longest first.
        skips = range(1, len(foreign.parts)) if foreign.drive else [0]
        return next(filter(None, (self._match(foreign.parts[skip:]) for skip in skips)), plain)

    def _match(self, parts: tuple[str, ...]) -> Path | None:
        path = self._folder
        for part in parts:
            matches = [path / part] if part == ".." else self._listing(path).get(fold(part), [])
            if len(matches) != 1:
                return None
            path = matches[0]
        return path

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError):
                for path in folder.iterdir():
                    listing.setdefault(fold(path.name), []).append(path)
        return self._listings[folder]


def fold(name: str) -> str:
    """Return a file's name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()
