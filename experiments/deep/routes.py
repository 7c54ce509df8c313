"""`deep` against `paper`, in accuracy: python -m experiments.deep.routes ../shared"""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

import spanwatch
from experiments.default_model.figures import scoring_tool
from experiments.default_model.reference import Reference
from experiments.study import shared_folder, task_data
from spanwatch.detectors import detector_of
from spanwatch.detectors.base import Detector
from spanwatch.labels.dataset import Dataset
from spanwatch.progress import in_threads
from spanwatch.recipes import load_recipe
from spanwatch.tables import write_table

HERE, WORK = Path(__file__).parent, Path("build/studies/routes")
TRAINED, SCORED, PROPOSALS = 48, 30, 200
RECIPES = {
    "paper": load_recipe("paper"),
    "deep, selective search": load_recipe("deep", proposals="selective_search"),
    "deep": load_recipe("deep"),
}


def spread(dataset: Dataset, count: int) -> Dataset:
    return dataset.subset(np.linspace(0, len(dataset.samples) - 1, count).astype(int))


def with_limit(detector: Detector, proposals: int) -> Detector:
    recipe = detector.recipe.model_copy(update={"max_proposals": proposals})
    limited = detector_of(detector.model.updated(recipe=recipe))
    limited.margin = 0  # `adjacent` is not scored, and would cost `paper` more crops
    return limited


def accuracy(detector: Detector, paths: list[Path], shared: Path) -> tuple[float, float]:
    tool = scoring_tool(shared)

    def count(path: Path) -> Counter[str]:
        row, truth = detector.detect(path).to_json(), Reference(path, 0)
        return Counter(tool["count_crossings"](row, truth.outlines(), truth.labels()))

    scores = tool["summarise"](sum(in_threads("Scoring", count, paths), Counter()))
    return scores["f1"], scores["photos"]["accuracy"]


def main(shared: Path) -> None:
    train, test = task_data(shared / "data", "trees")
    paths = [Path(str(sample.path)) for sample in spread(test, SCORED).samples]
    table = []
    for name, recipe in RECIPES.items():
        if not (file := WORK / f"{name}.safetensors").exists():
            spanwatch.train(spread(train, TRAINED), file, recipe, held_out=0)
        detector = spanwatch.load_model(file)
        scores = accuracy(with_limit(detector, PROPOSALS), paths, shared)
        table.append((name, *scores))
    write_table(HERE / "routes.csv", ("recipe", "crossing_f1", "photo_accuracy"), table)


if __name__ == "__main__":
    main(shared_folder(__doc__))
