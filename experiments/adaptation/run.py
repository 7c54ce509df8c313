"""What 20 reviewed photos do for a site that the model has not seen.

    python -m experiments.adaptation.run ../shared

It needs the fold models that experiments.default_model.rebuild leaves in build/. The reviewer is
simulated from the model-labelled crowns; detect, review and train run as they do for a user.
"""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import spanwatch
from experiments.default_model.figures import scoring_tool
from experiments.default_model.reference import FOLDS, Reference, load_references
from experiments.study import shared_folder
from spanwatch.classic_cv.boxes import bounding_box
from spanwatch.classic_cv.geometry import resampled, runs
from spanwatch.detectors.base import Detector
from spanwatch.progress import in_threads
from spanwatch.report.review import Action, Review
from spanwatch.results import Result
from spanwatch.tables import write_table

REVIEWED, WORK = 20, Path("build/studies/adaptation")
_RIGHT = 0.8  # share of a finding's wire that must be over crowns for the reviewer to confirm it


def reviewed(result: Result, reference: Reference) -> Iterator[Action]:
    """Confirm what is right, reject the rest, and box each stretch over a crown that is left."""
    size = (result.height, result.width)
    crown, unsure = reference.mask("tree", size), reference.mask("unsure", size)

    def under(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
        x, y = np.clip(points, 0, np.array(size[::-1]) - 1).astype(int).T
        return mask[y, x]

    yield Action(action="check", photo=result.key)
    for finding in result.findings:
        points = np.concatenate([resampled(stretch, 4) for stretch in finding.stretches])
        if finding.label == "adjacent" or under(unsure, points).mean() > 0.5:
            continue
        is_right = under(crown | unsure, points).mean() >= _RIGHT
        yield Action(
            action="confirm" if is_right else "reject", photo=result.key, finding=finding.id
        )
        if is_right:
            x0, y0, x1, y1 = finding.box.astype(int)
            crown[y0:y1, x0:x1] = False
    for line in (resampled(wire.points, 4) for wire in result.wires):
        for start, stop in runs(under(crown, line)):
            if 4 * (stop - start) > 0.05 * max(size):
                box = bounding_box(line[start:stop], 0.03 * max(size)).tolist()
                yield Action(action="add", photo=result.key, label="crossing", box=box)


def crossing_counts(detector: Detector, references: list[Reference], shared: Path) -> Counter[str]:
    tool = scoring_tool(shared)

    def count(reference: Reference) -> Counter[str]:
        row = detector.detect(reference.path).to_json()
        counts: Counter[str] = tool["count_crossings"](
            row, reference.outlines(), reference.labels()
        )
        return counts

    return sum(in_threads("Scoring", count, references), Counter())


def figures(counts: Counter[str]) -> tuple[int, float]:
    """Pixels of wire outline judged wrongly, and F1."""
    total = counts["found"] + counts["true"]
    return total - 2 * counts["right"], round(2 * counts["right"] / total, 3)


def main(shared: Path) -> None:
    references = [r for r in load_references(shared / "data") if r.family != "DJI"]
    shutil.rmtree(WORK, ignore_errors=True)
    table, totals = [], [Counter[str]() for _ in range(4)]
    for fold in range(FOLDS):
        site = [r for r in references if r.fold == fold]
        order = np.random.default_rng(fold).permutation(len(site))
        shown, tested = ([site[i] for i in part] for part in np.split(order, [REVIEWED]))
        elsewhere = [r for r in references if r.fold != fold][::3]
        base = Path(f"build/default_model/default/final-{fold}.safetensors")
        folder = spanwatch.detect([r.path for r in shown], WORK / str(fold), base).folder
        review = Review(folder)
        for result, reference in zip(folder.results(), shown, strict=True):
            for action in reviewed(result, reference):
                review.apply(action)
        models = spanwatch.load_model(base), spanwatch.train(folder.path, base=base)
        counts = [
            crossing_counts(m, photos, shared) for photos in (tested, elsewhere) for m in models
        ]
        totals = [total + part for total, part in zip(totals, counts, strict=True)]
        table.append(_row(str(fold), len(tested), counts))
    table.append(_row("all", len(references) - FOLDS * REVIEWED, totals))
    header = (
        "fold",
        "photos",
        "errors_before",
        "errors_after",
        "f1_before",
        "f1_after",
        "old_sites_f1_before",
        "old_sites_f1_after",
    )
    write_table(Path(__file__).parent / "adaptation.csv", header, table)


def _row(name: str, photos: int, counts: list[Counter[str]]) -> tuple[object, ...]:
    errors, f1 = zip(*map(figures, counts), strict=True)
    return name, photos, *errors[:2], *f1


if __name__ == "__main__":
    main(shared_folder(__doc__))
