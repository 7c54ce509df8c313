"""Find users' files, and write ours so that no reader ever sees half of one."""

from __future__ import annotations

import gc
import hashlib
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from spanwatch.errors import SpanwatchError, UnreadableError

StrPath = str | os.PathLike[str]
OUTPUT_MARK = ".spanwatch-output"  # a folder with this file holds our pictures, never input
_CLUTTER = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost.dir"}
_DIGEST_BYTES = 1 << 18


def walk_files(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """The files under a folder in natural order, without system clutter and our own output."""
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        kept = (f for f in folders if not is_clutter(f) and not is_output(Path(parent, f)))
        folders[:] = sorted(kept, key=natural_order)
        yield from (Path(parent, f) for f in sorted(files, key=natural_order) if not is_clutter(f))


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def is_output(folder: Path) -> bool:
    return os.path.exists(folder / OUTPUT_MARK)  # noqa: PTH110 - Path.exists raises if forbidden


def natural_order(name: str) -> list[Any]:
    """A sort key that puts frame2 before frame10."""
    return [int(p) if i % 2 else p.casefold() for i, p in enumerate(re.split(r"(\d+)", name))]


def printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 spelt out, so it can be written anywhere."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def file_digest(path: Path) -> str:
    """Identifies a photo or video by its size, start and end, wherever it is copied."""
    try:
        with path.open("rb") as file:
            start, size = file.read(_DIGEST_BYTES), file.seek(0, os.SEEK_END)
            file.seek(max(len(start), size - _DIGEST_BYTES))
            return hashlib.sha256(b"%d" % size + start + file.read()).hexdigest()[:16]
    except OSError as error:
        raise UnreadableError(str(error.strerror)) from None


def writable_folder(folder: StrPath) -> Path:
    """Create the folder if need be, and make sure that files can be written in it."""
    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise SpanwatchError(
            f"Cannot write in {path} ({error.strerror}); choose another place with --out."
        ) from None
    return path


def picture_folder(folder: StrPath) -> Path:
    """A folder for pictures that we make. Unless it holds the user's own files, it is marked so
    that no later run takes them for photos."""
    path = writable_folder(folder)
    if not any(path.iterdir()):
        (path / OUTPUT_MARK).touch()
    return path


@contextmanager
def replacing(
    path: Path, mode: str = "w", encoding: str = "utf-8", durable: bool = True
) -> Iterator[IO[Any]]:
    """Write beside `path`, then take its place; if `durable`, only once all is on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    options: dict[str, Any] = {} if "b" in mode else {"encoding": encoding, "newline": ""}
    try:
        with draft.open(mode, **options) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise SpanwatchError(
            f"Cannot write {path} ({error.strerror}); free some space, or close the program "
            "that has it open, and run the same command again."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes, durable: bool = True) -> None:
    with replacing(path, "wb", durable=durable) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def collector_paused() -> Iterator[None]:
    """While a large file becomes objects, Python's cycle collector would take half of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file's text. Raises UnreadableError with the cause."""
    try:
        if path.stat().st_size > limit:
            raise UnreadableError(f"larger than the limit of {limit >> 20} MB")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UnreadableError("not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UnreadableError(str(error.strerror)) from None
