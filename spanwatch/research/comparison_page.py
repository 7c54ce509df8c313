"""A comparison's table, plots, pictures of errors and page."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.drawing import draw_overlay
from spanwatch.evaluation import plots
from spanwatch.evaluation.scoring import Evaluation
from spanwatch.files import write_file
from spanwatch.labels.vocabulary import is_ignored, is_wire
from spanwatch.photos import encode_jpeg, fit_within
from spanwatch.results import Finding
from spanwatch.tables import write_table
from spanwatch.templates import template

_WORST = 6
# Key, heading and decimals.
_COLUMNS = (
    ("ap", "AP", 3),
    ("ap_low", "from", 3),
    ("ap_high", "to", 3),
    ("ap50_95", "Box AP50-95", 3),
    ("precision", "Precision", 3),
    ("recall", "Recall", 3),
    ("f1", "F1", 3),
    ("accuracy", "Photo accuracy", 3),
    ("proposal_recall", "Proposal recall", 3),
    ("training_seconds", "Training, s", 1),
    ("photos_per_second", "Photos/s", 1),
    ("model_mb", "Model, MB", 2),
    ("million_parameters", "Parameters, M", 2),
    ("epochs", "Epochs", 1),
)


def worst_pictures(evaluation: Evaluation, folder: Path) -> list[dict[str, str]]:
    """Draw the photos with the most errors, with their labels in green."""
    errors, pictures = evaluation.scored.errors, []
    for place, index in enumerate(
        np.argsort(-errors, kind="stable")[: min(_WORST, np.count_nonzero(errors))], 1
    ):
        sample, result = evaluation.dataset.samples[index], evaluation.results[index]
        truth = [
            Finding("truth", 1, s.box, [np.vstack([s.points, s.points[:1]])])
            for s in sample.shapes
            if s.has_area and not is_ignored(s) and not is_wire(s.label)
        ]
        pixels = draw_overlay(
            fit_within(sample.photo().pixels, 640),
            sample.width,
            result.wires,
            result.findings + truth,
        )
        write_file(folder / f"worst_{place}.jpg", encode_jpeg(pixels))
        said = ", ".join(finding.label for finding in result.findings)
        caption = (
            f"{sample.name}: {sample.label}, taken for {said}" if sample.label else sample.name
        )
        pictures.append({"file": f"worst_{place}.jpg", "caption": caption})
    return pictures


def write_comparison(folder: Path, rows: list[dict[str, Any]], trained: int, tested: int) -> None:
    measure = rows[0]["measure"]
    columns = [column for column in _COLUMNS if any(row[column[0]] is not None for row in rows)]
    cells = [[None if row[k] is None else round(row[k], n) for k, _, n in columns] for row in rows]
    table = [
        [row["recipe"], row["measure"], *values, row["note"]]
        for row, values in zip(rows, cells, strict=True)
    ]
    write_table(
        folder / "comparison.csv",
        ["recipe", "measure", *(key for key, _, _ in columns), "note"],
        table,
    )
    plots.plot_pr_curves(
        folder / "pr_curves", {r["recipe"]: r["curve"] for r in rows if r["curve"]}, measure
    )
    plots.plot_intervals(folder / "ap", rows, measure)
    page = template("comparison.html").render(
        rows=rows, columns=columns, measure=measure, trained=trained, tested=tested
    )
    write_file(folder / "comparison.html", page)
