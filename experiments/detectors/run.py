"""Each YOLO paper's ablation, and one table a task with every kind of detector.

    python -m experiments.detectors.run ../shared [--scale full] [--only nests ...]

A row that several tables share is trained once. Run it again to resume.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import spanwatch
from experiments.study import TASKS, keep, study_parser, task_data
from spanwatch.files import writable_folder
from spanwatch.progress import core_count
from spanwatch.recipes import Recipe, load_recipe
from spanwatch.research.comparison_page import write_comparison

HERE, WORK = Path(__file__).parent, Path("build/studies/detectors")
SVMS = ("handcrafted", "deep")
YOLOS = ("yolov3", "yolov3-tiny", "yolov3-dense", "yolov3-spp", "yolov3-dilated", "yolo")
TORCHVISION = ("ssd300", "retinanet", "faster-rcnn", "mask-rcnn", "mask-rcnn-svm")
MINUTES = {"small": 10, "full": 120}


def step(name: str, **options: Any) -> Recipe:
    return load_recipe("yolov3", name=name, yolo=options)


# By study: its task, and the steps between `yolov3` and the paper's whole recipe.
ABLATIONS = {
    "dense": (
        "nests",
        [
            step("relative size loss", box_loss="relative"),
            step("relative size and focal loss", box_loss="relative", focal=True),
            step("both losses and stride 4", box_loss="relative", focal=True, strides=[4, 16, 32]),
        ],
    ),
    "spp": ("nests", [step("SPP", spp=True), step("SPP and GIoU", spp=True, box_loss="giou")]),
    "dilated": (
        "insulators",
        [
            step("dilated", dilated=True, extra_1x1=True),
            step("fitted anchors", anchors="fitted"),
            step("dilated and fitted anchors", dilated=True, extra_1x1=True, anchors="fitted"),
        ],
    ),
}


def scaled(recipe: Recipe | str, scale: str, minutes: float) -> Recipe:
    """Every network gets the same budget, and at the small scale the same input and width."""
    recipe = load_recipe(recipe)
    if recipe.detector == "svm":
        return recipe
    recipe = load_recipe(recipe, training={"minutes": minutes, "epochs": 300})
    if scale == "full":
        return recipe
    lighter = {"backbone": "resnet18.a1_in1k"} if recipe.name in TORCHVISION else {}
    return load_recipe(recipe, side=256, network={"width": 0.25} | lighter)


def tables(task: str) -> dict[str, list[Recipe | str]]:
    ablations: dict[str, list[Recipe | str]] = {
        name: ["yolov3", *steps, f"yolov3-{name}"]
        for name, (own, steps) in ABLATIONS.items()
        if own == task
    }
    return ablations | {task: [*SVMS, *YOLOS, *TORCHVISION]}


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--scale", choices=MINUTES, default="small")
    parser.add_argument("--minutes", type=float, help=f"for each row [default: {MINUTES}]")
    parser.add_argument("--only", nargs="*", choices=[*ABLATIONS, *TASKS])
    args = parser.parse_args()
    minutes = args.minutes or MINUTES[args.scale]
    budget = f"; {args.scale} scale, {minutes:g} min on {core_count()} core(s)"
    for task in TASKS:
        wanted = {k: v for k, v in tables(task).items() if not args.only or k in args.only}
        for name, recipes in wanted.items():
            train, test = task_data(args.shared / "data", task)
            recipes = [scaled(recipe, args.scale, minutes) for recipe in recipes]
            rows = spanwatch.compare(train, recipes, WORK / args.scale / task, test=test)["rows"]
            for row in rows:
                row["note"] += budget * bool(row["epochs"])
            folder = writable_folder(WORK / args.scale / "tables" / name)
            write_comparison(folder, rows, len(train.samples), len(test.samples))
            keep(folder, HERE, f"{name}-{args.scale}")


if __name__ == "__main__":
    main()
