"""Find the picture that a label file or a row of a table belongs to."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from spanwatch.errors import UnreadableError
from spanwatch.files import walk_files
from spanwatch.photos import SUFFIXES

_IMAGE_FOLDERS = {"images", "image", "jpegimages", "imgs", "img", "photos", "pictures", "图片"}
_LEVELS_UP = 3


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def stem_key(name: str) -> str:
    """A file's name without folder, picture extension, letter case or Unicode form."""
    path = PureWindowsPath(name)  # reads either kind of slash
    stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
    return unicodedata.normalize("NFC", stem).casefold()


def shared_folders(first: Iterable[str], second: Iterable[str]) -> int:
    """How many parts two paths have in common, which tells train/1.jpg from test/1.jpg."""
    return len({part.casefold() for part in first} & {part.casefold() for part in second})


def pictures_near(folder: Path) -> Iterator[Path]:
    """The pictures in the nearest `images` folder beside or above a folder of labels."""
    for parent in list(folder.parents)[:_LEVELS_UP]:
        folders = [path for path in parent.glob("*/") if path.name.lower() in _IMAGE_FOLDERS]
        if folders:
            return (file for f in sorted(folders) for file in walk_files(f) if is_picture(file))
    return (file for file in folder.parent.glob("*") if is_picture(file))


class Pictures:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_stem[stem_key(path.name)].append(path)

    def find(self, name: str, label_file: Path) -> Path | None:
        """The picture called `name` whose path is most like the name's and the label file's."""
        stated = PureWindowsPath(name)
        hints = (*label_file.parent.parts, *label_file.stem.split("_"))
        ranks = {
            path: (
                shared_folders(path.parts, stated.parent.parts),
                shared_folders(path.parts, hints),
                shared_folders(path.parts, _IMAGE_FOLDERS),  # before a mask of the same name
                path.suffix.lower() == stated.suffix.lower(),
                -len(path.parts),
            )
            for path in self._by_stem.get(stem_key(name), ())
        }
        best = [path for path, rank in ranks.items() if rank == max(ranks.values())]
        if len(best) > 1:
            raise UnreadableError(f"both {best[0]} and {best[1]} could be its picture")
        return best[0] if best else None
