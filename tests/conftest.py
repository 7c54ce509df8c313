import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save
from hypothesis import settings

import spanwatch
from spanwatch.scenes import corridor_scene

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the reference data (../shared/data) is not here")
    return DATA


@pytest.fixture(scope="session")
def detector():
    return spanwatch.load_model("default")


@pytest.fixture(scope="session")
def scenes():
    kinds = ("covering", "crossing", "adjacent", "nothing", "no_wires")
    return {
        kind: corridor_scene(kind, seed, kind != "no_wires")
        for kind, seed in zip(kinds, (2, 1, 4, 0, 6), strict=True)
    }


@pytest.fixture
def card(tmp_path, scenes):
    """A folder with one photo of each kind."""
    for kind, scene in scenes.items():
        save(tmp_path / "card" / f"{kind}.jpg", scene.image)
    return tmp_path / "card"


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, cwd=None):
        command = [sys.executable, "-m", "spanwatch", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=cwd, env=os.environ | {"PYTHONUTF8": "1"}
        )
        assert "Traceback" not in done.stderr
        assert "unexpectedly" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def objects(tmp_path_factory):
    """YOLO-labelled photos of striped and of speckled patches on a blotchy ground."""
    folder, rng = tmp_path_factory.mktemp("objects"), np.random.default_rng(0)
    (folder / "labels").mkdir()
    (folder / "classes.txt").write_text("striped\n斑点\n", encoding="utf-8")
    for number in range(24):
        image = cv2.resize(
            rng.integers(60, 170, (6, 8, 3), np.uint8), (256, 192), interpolation=cv2.INTER_CUBIC
        )
        lines = []
        for label, left in enumerate(rng.permutation([5, 133])):
            w, h = rng.integers(45, 75, 2)
            x, y = left + rng.integers(40), rng.integers(5, 110)
            pattern = (
                rng.integers(2, size=(h, w)) if label else np.tile(np.arange(w) // 4 % 2, (h, 1))
            )
            image[y : y + h, x : x + w] = 30 + 200 * pattern[..., None]
            lines.append(f"{label} {(x + w / 2) / 256} {(y + h / 2) / 192} {w / 256} {h / 192}")
        save(folder / "images" / f"{number}.png", image)
        (folder / "labels" / f"{number}.txt").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def quick_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes") / "quick.toml"
    path.write_text(
        'features = ["hog", "band_pass"]\nside = 256\n[augment]\ncopies = 1\n'
        "[svm]\npopulation_size = 4\ngenerations = 2\nfitness_threshold = 1.0\n"
    )
    return path


@pytest.fixture(scope="session")
def corridors(tmp_path_factory):
    """Scenes with a box round each tree at the wires, and no wire labels."""
    folder = tmp_path_factory.mktemp("corridors")
    for seed in range(10, 18):
        scene = corridor_scene(kind := "crossing" if seed % 2 else "nothing", seed)
        save(folder / f"{seed}.jpg", scene.image)
        save(
            folder.parent / "by class" / kind.replace("nothing", "clear") / f"{seed}.jpg",
            scene.image,
        )
        shapes = [
            {"label": "树障", "shape_type": "rectangle", "points": [[x - r, y - r], [x + r, y + r]]}
            for x, y, r in scene.trees
        ]
        (folder / f"{seed}.json").write_text(json.dumps({"shapes": shapes}))
    return folder
