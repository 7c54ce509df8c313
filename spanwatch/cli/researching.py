"""The researcher's commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import spanwatch
from spanwatch.cli.shared import Device, ModelName, OutFolder, Scheduler, finish

Data = Annotated[Path, Argument(metavar="DATA", help="Labelled photos: a folder or a label file.")]
RecipeName = Annotated[str, Option(metavar="NAME|FILE", help="A built-in recipe or a TOML file.")]
Seed = Annotated[
    int, Option(min=0, max=2**31 - 1, help="Seeds the split, augmentation and search.")
]
Sites = Annotated[Path | None, Option(help="CSV of photo and site; a site is never split.")]
HeldOut = Annotated[float, Option(help="Share of the photos to hold out for scoring.")]


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE", help="A built-in recipe or a TOML file [default: handcrafted]."
        ),
    ] = None,
    base: Annotated[
        str | None,
        Option("--from", metavar="NAME|FILE", help="Adapt this model instead of starting anew."),
    ] = None,
    seed: Seed = 0,
    sites: Sites = None,
    held_out: HeldOut = 0.25,
    device: Device = "auto",
) -> None:
    """Train a detector on labelled photos, or on a reviewed flight."""
    detector = spanwatch.train(
        data, out, recipe, base=base, seed=seed, sites=sites, held_out=held_out, device=device
    )
    finish(f"Wrote {out}", detector.problems)


def tune(
    data: Data,
    out: OutFolder,
    recipe: RecipeName = "handcrafted",
    seed: Seed = 0,
    sites: Sites = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Search for the SVM's C and gamma, beside grid and random search."""
    tuning = spanwatch.tune(
        data, out, recipe, seed=seed, sites=sites, scheduler=scheduler, device=device
    )
    finish(
        f"Train with --recipe {out / 'tuned.toml'}; the plots are beside it.", tuning["problems"]
    )


def evaluate(
    subject: Annotated[
        str, Argument(metavar="MODEL|PREDICTIONS", help="A model, or any tool's predictions.")
    ],
    data: Data,
    out: OutFolder,
    device: Device = "auto",
) -> None:
    """Score a model or a predictions file against labels."""
    metrics = spanwatch.evaluate(subject, data, out, device=device)
    finish(f"Wrote {out / 'metrics.json'} and plots.", metrics["problems"])


def compare(
    data: Data,
    recipes: Annotated[str, Option(metavar="A,B,...", help="Built-in recipes or TOML files.")],
    out: OutFolder,
    test: Annotated[
        Path | None, Option(metavar="DATA", help="Score on these instead of a split.")
    ] = None,
    seed: Seed = 0,
    sites: Sites = None,
    held_out: HeldOut = 0.25,
    device: Device = "auto",
) -> None:
    """Train several recipes on one split, and tabulate them. Run it again to resume."""
    comparison = spanwatch.compare(
        data,
        _listed(recipes),
        out,
        test=test,
        seed=seed,
        sites=sites,
        held_out=held_out,
        device=device,
    )
    finish(f"Open {out / 'comparison.html'}", comparison["problems"])


def explain(
    photo: Annotated[Path, Argument(metavar="PHOTO")],
    out: OutFolder,
    model: ModelName = "default",
    layers: Annotated[
        str, Option(metavar="A,B,...", help="A network's layers to draw [default: a few].")
    ] = "",
    device: Device = "auto",
) -> None:
    """Draw each stage of a model's work on one photo."""
    pictures = spanwatch.explain(photo, out, model, layers=_listed(layers), device=device)
    finish(f"Wrote {len(pictures)} pictures. Open {out / 'explanation.html'}", [])


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


COMMANDS = (train, tune, evaluate, compare, explain)
