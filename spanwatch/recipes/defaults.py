"""What a recipe leaves out, by its task and its kind of detector."""

from __future__ import annotations

from typing import Any

PROPOSALS = {
    "trees": ("corridor_windows", "selective_search"),
    "boxes": ("sliding_windows", "selective_search", "tower_regions"),
    "photos": ("whole_photo",),
}
_COLOUR_AND_TEXTURE = ["hsv", "colour_moments", "band_pass", "lbp"]
# Crowns look the same from any heading, so their features ignore direction; objects do not.
BY_TASK: dict[str, dict[str, Any]] = {
    "trees": {
        "features": ["hog_alignment", "stripe_alignment", *_COLOUR_AND_TEXTURE],
        "preprocess": ["auto_levels"],
        "side": 560,
        "grid": 1,
        "contexts": [0.8, 2, 5, 30],
        "augment": {
            "copies": 8,
            "rotation": 0,
            "scale": 0.6,
            "brightness": 0.4,
            "haze": 0.35,
            "blur": 0.016,
        },
        # A sharper SVM fits the known sites as well, but calls all that is new "no tree".
        "svm": {"max_c": 8, "max_gamma": 1.5, "max_samples": 40_000},
    },
    "boxes": {
        "features": ["hog", "stripes", *_COLOUR_AND_TEXTURE],
        "side": 640,
        "grid": 3,
        "contexts": [1.3],
        "augment": {"copies": 1},
    },
    "photos": {
        "features": ["hog", "stripes", *_COLOUR_AND_TEXTURE],
        "side": 512,
        "grid": 2,
        "contexts": [1],
    },
}
# A pyramid that learns freely fits the known sites' crowns and loses those of new ones.
_CROWNS = {
    "preprocess": ["auto_levels", "even_light"],
    "augment": {"copies": 4},
    "training": {"epochs": 1, "backbone_rate": 0.004},
}
# On top of those, with network features: by route, then by task.
BY_ROUTE: dict[str, dict[str, dict[str, Any]]] = {
    "photo": {
        "trees": _CROWNS | {"side": 384, "contexts": [0.8, 2.5, 6]},
        "boxes": {"side": 448},
        "photos": {"side": 768, "augment": {"copies": 1}, "training": {"epochs": 4}},
    },
    "crops": {
        "trees": _CROWNS | {"proposals": "selective_search"},
        "boxes": {"proposals": "selective_search"},
        "photos": {},
    },
}
END_TO_END: dict[str, Any] = {
    "side": 416,
    "nms_iou": 0.45,
    "augment": {
        "shift": 0.1,
        "rotation": 5,
        "scale": 0.4,
        "brightness": 0.3,
        "contrast": 0.3,
        "colour": 0.4,
    },
    "network": {"frozen_stride": 0},
    "training": {"epochs": 300, "batch": 8, "learning_rate": 0.002, "backbone_rate": 0.3},
}
CLASSIFIER: dict[str, Any] = {
    "side": 224,
    "augment": {"shift": 0.04, "scale": 0.12},
    "training": {"epochs": 40, "batch": 16, "learning_rate": 0.001, "backbone_rate": 1},
}
