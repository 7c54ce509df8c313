"""Feature sets, proposals and SVM tuning for trees: python -m experiments.trees.run ../shared"""

from __future__ import annotations

from pathlib import Path

import spanwatch
from experiments.study import keep, shared_folder, task_data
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
    train, test = task_data(shared_folder(__doc__) / "data", "trees")
    spanwatch.compare(train, RECIPES, work := Path("build/studies/trees"), test=test)
    keep(work, Path(__file__).parent, "trees")
