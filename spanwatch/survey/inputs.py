"""Turn the folders, files and patterns that a user names into a list of photos and videos."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanwatch import photos
from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath, is_clutter, is_output, natural_order, printable, walk_files

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv"})
_MEDIA = photos.SUFFIXES | VIDEO_SUFFIXES
_UNDECODED = frozenset({".dng", ".heic", ".heif"})  # named as unreadable unless a JPEG twin exists


@dataclass(frozen=True, slots=True)
class Source:
    """A file, and the folder that its name in the results is relative to."""

    root: str
    relative: str

    @property
    def path(self) -> Path:
        return Path(self.root, self.relative)

    @property
    def name(self) -> str:
        return printable(self.relative.replace(os.sep, "/"))

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


def find_sources(inputs: Sequence[StrPath], out: Path) -> list[Source]:
    """Each photo and video once, in order. Whatever lies in `out` is passed over."""
    own, found = os.path.realpath(out) + os.sep, {}
    for given in inputs:
        root, files = _expand(os.fspath(given))
        holds_input = (os.path.realpath(root) + os.sep).startswith(own)
        for file in files:
            real = os.path.realpath(file)
            if real not in found and (holds_input or not real.startswith(own)):
                found[real] = Source(root, os.path.relpath(file, root))
    sources = list(found.values())
    if not sources:
        raise SpanwatchError(
            f"There are no photos or videos in {', '.join(map(str, inputs))}; give a folder "
            "with JPEG, PNG, TIFF, WebP, BMP or MP4 files."
        )
    if len({source.relative for source in sources}) < len(sources):
        try:
            root = os.path.commonpath([source.root for source in sources])
        except ValueError:  # on different drives, so only the whole path tells them apart
            return [Source("", str(source.path)) for source in sources]
        sources = [Source(root, os.path.relpath(source.path, root)) for source in sources]
    return sources


def _expand(given: str) -> tuple[str, Iterator[Path]]:
    path = Path(given).expanduser().absolute()
    if path.is_dir():
        return os.path.normpath(path), _media_in(path)
    if path.exists():
        return os.path.normpath(path.parent), iter([path] if _is_named_media(path) else [])
    root = next(parent for parent in path.parents if parent.is_dir())
    # Windows shells leave patterns to the program.
    names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    if not (given and names):
        raise SpanwatchError(f"{given} does not exist; check the path, and that the card is in.")
    matches = [root / name for name in sorted(names, key=natural_order)]
    return os.path.normpath(root), (
        file
        for match in matches
        if not is_output(match) and not is_output(match.parent)
        for file in (_media_in(match) if match.is_dir() else [match] * _is_media(match))
    )


def _is_media(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _UNDECODED:
        return not any(path.with_suffix(twin).exists() for twin in (".JPG", ".jpg"))
    return suffix in _MEDIA and not is_clutter(path.name)


def _is_named_media(path: Path) -> bool:
    """A file named outright is tried whatever its extension, unless a shell's * brought clutter."""
    return path.suffix.lower() not in (".srt", ".thm", ".lrf", ".scr") and not is_clutter(path.name)


def _media_in(folder: Path) -> Iterator[Path]:
    locked: list[OSError] = []
    yield from filter(_is_media, walk_files(folder, locked.append))
    yield from (Path(error.filename) for error in locked)  # each ends up named as unreadable
