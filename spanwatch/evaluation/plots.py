"""Figures, each written as PNG and SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from spanwatch.classifiers.genetic import SearchResult
from spanwatch.files import write_file

_CHINESE_FONTS = (
    "Microsoft YaHei",
    "PingFang SC",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "SimHei",
)


@contextmanager
def _figure(stem: Path, size: tuple[float, float] = (6, 4.4), **labels: Any) -> Iterator[Axes]:
    installed = {font.name for font in fontManager.ttflist}
    style: dict[Any, Any] = {
        "font.family": ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in installed)],
        "text.parse_math": False,  # class names are text, whatever signs they hold
        "svg.fonttype": "none",
        "svg.hashsalt": "spanwatch",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        yield axes
        axes.set(**labels)
        for suffix, metadata in (("png", {}), ("svg", {"Date": None})):
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=110, metadata=metadata)
            write_file(stem.with_name(f"{stem.name}.{suffix}"), content.getvalue())


def _lines(axes: Axes, lines: Mapping[str, tuple[Any, Any]], **style: Any) -> None:
    drawn = [
        axes.plot(x, y, linestyle=["-", "--", ":"][i // 10 % 3], **style)[0]
        for i, (x, y) in enumerate(lines.values())
    ]
    if drawn:
        axes.legend(drawn, list(lines), fontsize=8, frameon=False, ncols=1 + len(drawn) // 13)


def plot_pr_curves(stem: Path, curves: Mapping[str, Sequence[float]], measure: str) -> None:
    """Each curve is the precision at evenly spread recalls."""
    with _figure(
        stem, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=measure
    ) as axes:
        _lines(
            axes,
            {
                f"{name} ({np.mean(p):.3f})": (np.linspace(0, 1, len(p)), p)
                for name, p in curves.items()
            },
        )


def plot_course(stem: Path, losses: Sequence[Any], scores: Sequence[Any], measure: str) -> None:
    """Both are rows of (epoch, value)."""
    with _figure(stem, xlabel="Epoch", ylabel="Training loss (line)", yscale="log") as axes:
        axes.plot(*np.transpose(losses))
        if scores:
            right = axes.twinx()
            right.plot(*np.transpose(scores), "o--", color="C1")
            right.set(ylabel=f"{measure} on photos left out (dots)", ylim=(0, 1))


def plot_roc(stem: Path, roc: Mapping[str, Mapping[str, Any]]) -> None:
    with _figure(
        stem, xlabel="False positive rate", ylabel="True positive rate", title="ROC"
    ) as axes:
        _lines(
            axes, {f"{name} (AUC {c['auc']:.3f})": (c["fpr"], c["tpr"]) for name, c in roc.items()}
        )


def plot_confusion(stem: Path, labels: Sequence[str], counts: Sequence[Sequence[int]]) -> None:
    with _figure(stem, xlabel="Predicted", ylabel="Labelled") as axes:
        axes.imshow(counts, cmap="Blues", vmin=0, vmax=1.6 * np.max(counts))
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(np.array(counts)):
            axes.text(column, row, str(count), ha="center", va="center")


def plot_intervals(stem: Path, rows: Sequence[Mapping[str, Any]], measure: str) -> None:
    with _figure(
        stem, (6, 1.2 + 0.35 * len(rows)), xlabel=f"{measure}, with 95% interval", xlim=(0, 1)
    ) as axes:
        for place, row in enumerate(rows):
            axes.plot([row["ap_low"], row["ap_high"]], [place, place], color="#8894a2")
            axes.plot([row["ap"]], [place], "o", color="#1c2430")
        axes.set_yticks(range(len(rows)), [row["recipe"] for row in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)


def plot_fitness(stem: Path, searches: Mapping[str, SearchResult]) -> None:
    with _figure(stem, xlabel="Pairs of C and gamma tried", ylabel="Best fitness so far") as axes:
        best = {name: np.maximum.accumulate(list(s.tried.values())) for name, s in searches.items()}
        _lines(
            axes,
            {name: (np.arange(1, len(y) + 1), y) for name, y in best.items()},
            drawstyle="steps-post",
        )


def plot_generations(stem: Path, search: SearchResult) -> None:
    with _figure(stem, xlabel="Generation", ylabel="Fitness") as axes:
        best, mean = np.transpose(search.history)
        _lines(
            axes, {"best": (range(len(best)), best), "mean": (range(len(mean)), mean)}, marker="."
        )


def plot_landscape(stem: Path, searches: Mapping[str, SearchResult]) -> None:
    with _figure(stem, (6.6, 4.8), xlabel="log2 C", ylabel="log2 gamma") as axes:
        tried = {
            point: value for search in searches.values() for point, value in search.tried.items()
        }
        (x, y), values = np.log2(list(tried)).T, np.array(list(tried.values()))
        # The top half gets most of the colours; that is where the choice is made.
        levels = np.unique(
            np.append(np.quantile(values, np.linspace(0, 1, 12)), values.max() + 1e-6)
        )
        filled = axes.tricontourf(
            x, y, values, levels, cmap="viridis", norm=BoundaryNorm(levels, 256)
        )
        axes.figure.colorbar(filled, ax=axes, label="Fitness", format="%.3f")
        for (name, search), marker in zip(searches.items(), "os^", strict=False):
            (x, y), (best_x, best_y) = np.log2(list(search.tried)).T, np.log2(search.best)
            axes.plot(x, y, marker, ms=4, mfc="white", mec="black", mew=0.4, label=name)
            axes.plot(best_x, best_y, marker, ms=9, mfc="red", mec="black", clip_on=False)
        axes.legend(
            fontsize=8,
            ncols=3,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            frameon=False,
            title="red: each search's best",
        )
