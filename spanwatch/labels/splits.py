"""Split labelled photos so that nothing is on both sides: not a site, a source or a near copy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from spanwatch.classic_cv import overlap
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import StrPath
from spanwatch.labels.dataset import Dataset, Sample, no_pictures
from spanwatch.labels.pairing import stem_key
from spanwatch.labels.whole_photo import PHOTO_HEADINGS
from spanwatch.photos import fit_within, read_photo
from spanwatch.progress import in_threads
from spanwatch.tables import read_table

_COPY_SUFFIX = re.compile(
    r"(_(jpe?g|png)\.rf\.[0-9a-f]+|[-_ ]+(aug\w*|flip\w*|mirror\w*|rot(ated?)?[-_]?\d*|nois[ey]\w*"
    r"|bright\w*|copy|副本))+$"
)
_SAME_THUMBNAIL = 0.9
_NEIGHBOURS = 3  # by colour; each is checked for being a shifted or turned copy
_MAX_SHIFT = 0.2  # of the photo's longer side


@dataclass(frozen=True)
class _Looks:
    thumbnail: np.ndarray
    colours: np.ndarray
    keypoints: bytes
    centre: np.ndarray


def with_sites(dataset: Dataset, table: StrPath | None = None) -> Dataset:
    """The readable photos, each with a `site` that it shares with its copies and near copies.

    `table` is a CSV with a photo column and a site (or group, or fold) column.
    """
    if table is None and all(sample.site is not None for sample in dataset.samples):
        return dataset
    named = _read_sites(Path(table), dataset) if table else {}
    outcomes = in_threads("Comparing photos", _looks, dataset.samples)
    pairs = list(zip(dataset.samples, outcomes, strict=True))
    problems = [f"{sample.path or sample.name}: {o}" for sample, o in pairs if isinstance(o, str)]
    samples = [sample for sample, outcome in pairs if isinstance(outcome, _Looks)]
    if not samples:
        raise no_pictures(problems)
    groups = DisjointSet(range(len(samples)))
    first: dict[object, int] = {}
    for i, sample in enumerate(samples):
        stem = stem_key(sample.name)
        groups.merge(
            i, first.setdefault((sample.path and sample.path.parent, _COPY_SUFFIX.sub("", stem)), i)
        )
        if site := named.get(stem, sample.site):
            groups.merge(i, first.setdefault(site, i))
    for i, j in _near_copies([outcome for outcome in outcomes if isinstance(outcome, _Looks)]):
        groups.merge(i, j)
    samples = [replace(sample, site=str(groups[i])) for i, sample in enumerate(samples)]
    return replace(dataset, samples=samples, problems=dataset.problems + problems)


def split_dataset(
    dataset: Dataset, held_out: float = 0.25, seed: int = 0
) -> tuple[Dataset, Dataset]:
    """(training, held-out) photos, whole sites at a time, with each class near its share."""
    dataset = with_sites(dataset)
    classes = ["", *dataset.counts()]
    sites, site_of = np.unique(
        [str(sample.site) for sample in dataset.samples], return_inverse=True
    )
    counts = np.zeros((len(sites), len(classes)))
    for site, sample in zip(site_of, dataset.samples, strict=True):
        counts[site] += np.isin(
            classes, ["", sample.label or "", *(s.label for s in sample.shapes)]
        )
    shares, taken, chosen = counts / counts.sum(0), np.zeros(len(classes)), []
    for site in np.random.default_rng(seed).permutation(len(sites)):
        after = taken + shares[site]
        if (
            after.max() < 0.999
            and ((after - held_out) ** 2).sum() < ((taken - held_out) ** 2).sum()
        ):
            taken = after
            chosen.append(site)
    is_held = np.isin(site_of, chosen)
    return dataset.subset(np.flatnonzero(~is_held)), dataset.subset(np.flatnonzero(is_held))


def _read_sites(path: Path, dataset: Dataset) -> dict[str, str]:
    try:
        rows = read_table(
            path, {"photo": PHOTO_HEADINGS, "site": ("site", "group", "fold", "flight")}
        )
    except UnreadableError as error:
        raise SpanwatchError(f"Cannot read the sites in {path}: {error}.") from None
    sites = {stem_key(name): site.casefold() for _, (name, site) in rows}
    if not any(stem_key(sample.name) in sites for sample in dataset.samples):
        raise SpanwatchError(f"{path} names none of the labelled photos; check its photo column.")
    return sites


def _looks(sample: Sample) -> _Looks | str:
    try:
        image = fit_within(read_photo(sample.file(), 2 * overlap.SIDE).pixels, overlap.SIDE)
    except UnreadableError as error:
        return str(error)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    tiny = cv2.resize(grey, (16, 16), interpolation=cv2.INTER_AREA)
    tiny -= cv2.GaussianBlur(tiny, (0, 0), 2)  # or every sky over every field would match
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    colours = cv2.calcHist([hsv], [0, 1, 2], None, [12, 5, 3], [0, 180, 0, 256, 0, 256]).ravel()
    centre = np.array(grey.shape[::-1]) / max(grey.shape) / 2
    thumbnail = tiny / (np.linalg.norm(tiny) + 1e-3)
    return _Looks(thumbnail, np.sqrt(colours / colours.sum()), overlap.keypoints(image), centre)


def _near_copies(looks: list[_Looks]) -> Iterator[tuple[int, int]]:
    thumbnails, colours = (
        np.array([k.thumbnail for k in looks]),
        np.array([k.colours for k in looks]),
    )
    flat = thumbnails.reshape(len(looks), -1)
    for i, own in enumerate(looks):
        turns = [np.rot90(t, k).ravel() for t in (own.thumbnail, own.thumbnail.T) for k in range(4)]
        for j in np.flatnonzero((flat[:i] @ np.transpose(turns) > _SAME_THUMBNAIL).any(1)):
            yield i, int(j)
        for j in np.argsort(-(colours @ own.colours))[: _NEIGHBOURS + 1]:
            motion = overlap.motion_between(own.keypoints, looks[j].keypoints) if i != j else None
            if (
                motion is not None
                and np.hypot(*(motion @ [*own.centre, 1] - looks[j].centre)) < _MAX_SHIFT
            ):
                yield i, int(j)
