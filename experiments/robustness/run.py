"""A shipped model on changed copies of the reference photos, out of fold.

    python -m experiments.robustness.run ../shared

It needs the fold models that experiments.default_model.rebuild leaves in build/.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from experiments.default_model.figures import FAMILIES, fold_detector, scoring_tool
from experiments.default_model.reference import Reference
from experiments.robustness.changes import CHANGES, Changed
from experiments.study import study_parser
from spanwatch.classic_cv.geometry import transformed
from spanwatch.photos import MAX_PIXELS, read_photo
from spanwatch.progress import in_threads
from spanwatch.tables import write_table

HERE = Path(__file__).parent
MEASURES = ("wires", "crossing", "covering", *FAMILIES)
_IN_FRAME = 0.9  # of a hidden stretch; a composite with less left is passed over


def counts_of(
    path: Path, change: Callable[[np.ndarray], Changed], shared: Path, work: Path
) -> dict[str, Counter[str]]:
    """Findings are moved back into the original, so that every row is judged alike."""
    tool, truth = scoring_tool(shared), Reference(path, 0)
    image, matrix = change(read_photo(path, MAX_PIXELS).pixels)
    row = moved_back(fold_detector(shared, work, path).detect(image).to_json(), matrix)
    outlines, shapes = truth.outlines(), truth.labels()
    shown = np.ones(image.shape[:2], np.uint8)
    kept = outlines & (
        cv2.warpAffine(shown, matrix, outlines.shape[::-1], flags=cv2.WARP_INVERSE_MAP) > 0
    )
    if path.parents[1].name == "lines":
        wires = tool["count_wires"](row, kept)
        crossing = tool["count_crossings"](row, kept, shapes)
        return {"wires": wires, truth.family: wires, "crossing": crossing}
    hidden = truth.mask("covering", outlines.shape)
    if (kept & hidden).sum() < _IN_FRAME * (outlines & hidden).sum():
        return {}
    return {"covering": tool["count_coverings"](row, kept, shapes)}


def moved_back(row: dict[str, Any], matrix: np.ndarray) -> dict[str, Any]:
    back = cv2.invertAffineTransform(matrix)
    for wire in row["wires"]:
        wire["points"] = transformed(wire["points"], back)
        wire["width"] *= np.hypot(*back[0, :2])
    for finding in row["findings"]:
        finding["stretches"] = [transformed(s, back) for s in finding["stretches"]]
    return row


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--model", default="default")
    args, table = parser.parse_args(), []
    work, summarise = (
        Path("build/default_model", args.model),
        scoring_tool(args.shared)["summarise"],
    )
    photos = [
        p for f in ("lines", "covered") for p in sorted(args.shared.glob(f"data/{f}/images/*"))
    ]
    for name, change in CHANGES.items():
        totals = defaultdict[str, Counter[str]](Counter)
        for counts in in_threads(
            name, partial(counts_of, change=change, shared=args.shared, work=work), photos
        ):
            for measure, own in counts.items():
                totals[measure].update(own)
        accuracy = summarise(totals["crossing"])["photos"]["accuracy"]
        table.append((name, accuracy, *(summarise(totals[m])["f1"] for m in MEASURES)))
    header = ("change", "photo_accuracy", *(f"{measure}_f1" for measure in MEASURES))
    write_table(HERE / f"{args.model}.csv", header, table)


if __name__ == "__main__":
    main()
