"""Score every reference photo with the model that left its fold out."""

from __future__ import annotations

import runpy
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from experiments.default_model.reference import DJI_FOLD, read_folds
from spanwatch.detectors import load_model
from spanwatch.detectors.base import Detector
from spanwatch.progress import in_threads

FAMILIES = ("pldu", "pldm", "pldt", "norway", "ttpla")
_load_model = cache(load_model)


@cache
def scoring_tool(shared: Path) -> dict[str, Any]:
    """The functions of the reference data's own scoring script, by name."""
    return runpy.run_path(str(shared / "tools" / "score.py"))


def fold_detector(shared: Path, work: Path, photo: Path) -> Detector:
    """The model that left the photo out, or the one that a composite is named after."""
    folds = read_folds(shared / "data")
    name = photo.stem if photo.stem in folds else photo.stem.rpartition("_")[0]
    return _load_model(work / f"final-{DJI_FOLD if name == 'DJI' else folds[name]}.safetensors")


def detect_out_of_fold(shared: Path, work: Path, folder: str) -> list[dict[str, Any]]:
    photos = sorted(shared.glob(f"data/{folder}/images/*"))
    jobs = [(fold_detector(shared, work, photo), photo) for photo in photos]
    return in_threads(folder, lambda job: job[0].detect(job[1]).to_json(), jobs)


def out_of_fold(shared: Path, work: Path) -> dict[str, Any]:
    score, data = scoring_tool(shared)["score"], shared / "data"
    lines, covered, dji = (detect_out_of_fold(shared, work, f) for f in ("lines", "covered", "dji"))
    jobs = [(lines, data / "lines", only) for only in ("", *FAMILIES)] + [
        (covered, data / "covered")
    ]
    pooled, *families, composites = Parallel(-1, prefer="threads")(
        delayed(score)(*job) for job in jobs
    )
    return {
        "wires": {name: scores["wires"] for name, scores in zip(FAMILIES, families, strict=True)},
        "crossing": pooled["crossing"],
        "covering_on_composites": composites["covering"],
        "false_covering_rate": pooled["covering"]["photos"]["false_alarm_rate"],
        "hidden_cables": pooled["hidden_cables"],
        "dji": [result["status"] for result in dji],
    }
