"""Feature sets, proposals and SVM tuning for trees: python -m experiments.trees.run ../shared"""

from __future__ import annotations

from pathlib import Path

import spanwatch
from experiments.study import keep, shared_folder
from spanwatch.recipes import Recipe, Svm

RECIPES: list[Recipe | str] = [
    "hog",
    "stripes",
    "colour",
    "texture",
    "handcrafted",
    Recipe(name="handcrafted, default SVM", svm=Svm(search="none")),
    Recipe(name="handcrafted, selective search", proposals="selective_search"),
]

if __name__ == "__main__":
    data, work = shared_folder(__doc__) / "data", Path("build/studies/trees")
    spanwatch.compare(data / "lines", RECIPES, work, sites=data / "folds.csv", held_out=0.4)
    keep(work, Path(__file__).parent, "trees")
