import base64
import json

import numpy as np
import pytest
from helpers import save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import spanwatch
from spanwatch.labels.augment import augment
from spanwatch.labels.dataset import filled, make_shape
from spanwatch.labels.splits import split_dataset, with_sites
from spanwatch.labels.vocabulary import is_tree
from spanwatch.recipes import Augment

PICTURE = np.zeros((100, 200, 3), np.uint8)
BOX = [20, 10, 120.5, 60]


def voc(name="树 1.jpg", size=(200, 100), box=BOX):
    corners = "".join(
        f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return (
        f"<annotation><filename>{name}</filename><size><width>{size[0]}</width><height>{size[1]}"
        f"</height></size><object><name>鸟巢</name><bndbox>{corners}</bndbox></object></annotation>"
    )


def labelme(*shapes, **more):
    return json.dumps(
        {"imagePath": "..\\images\\树 1.jpg", "shapes": shapes} | more, ensure_ascii=False
    )


COCO = {
    "images": [{"id": 7, "file_name": "elsewhere/树 1.jpg", "width": 200, "height": 100}],
    "categories": [{"id": 3, "name": "鸟巢"}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [20, 10, 100.5, 50]}],
}
LAYOUTS = {
    "voc": {"Annotations/树 1.xml": voc()},
    "voc, stale name, no size": {"images/树 1.XML": "\ufeff" + voc("old.jpg", (0, 0))},
    "voc, since resized": {"xml/树 1.xml": voc(size=(400, 200), box=[2 * v for v in BOX])},
    "labelme": {
        "labels/树 1.json": labelme(
            {"label": "鸟巢 ", "shape_type": "rectangle", "points": [[120.5, 10], [20, 60]]}
        )
    },
    "old labelme, renamed": {
        "labels/other.json": labelme({"label": "鸟巢", "points": [[20, 10], [120.5, 10], [70, 60]]})
    },
    "yolo": {
        "labels/树 1.txt": "0 0.35125 0.35 0.5025 0.5\r\n\r\n",
        "labels/classes.txt": "鸟巢\n",
    },
    "yolo polygon": {
        "labels/树 1.txt": "1 0.1 0.1 0.6025 0.1 0.5 0.6",
        "data.yaml": "names: {0: no, 1: 鸟巢}",
    },
    "coco": {"annotations/train.json": json.dumps(COCO)},
    "cvat": {
        "annotations.xml": '<annotations><image name="树 1.jpg">'
        '<box label="鸟巢" xtl="20" ytl="10" xbr="120.5" ybr="60"/></image></annotations>'
    },
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@pytest.mark.parametrize("from_labels", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_box(tmp_path, layout, from_labels):
    save(tmp_path / "images" / "树 1.jpg", PICTURE)
    write(tmp_path, LAYOUTS[layout])
    dataset = spanwatch.load_dataset(
        (tmp_path / next(iter(LAYOUTS[layout]))).parent if from_labels else tmp_path
    )
    (sample,) = dataset.samples
    assert (dataset.problems, sample.photo().width, sample.shapes[0].label) == ([], 200, "鸟巢")
    np.testing.assert_allclose(sample.shapes[0].box, BOX)


def test_real_exports_of_the_same_boxes_agree(data):
    def boxes(name):
        samples = spanwatch.load_dataset(data / "formats" / "gts" / name).samples
        return {
            s.name: sorted((shape.label, *shape.box.round()) for shape in s.shapes) for s in samples
        }

    reference = boxes("pascalvoc_format")
    assert len(reference) == 100
    assert boxes("coco_format_v1") == boxes("cvat_format") == reference
    for name in ("yolo_format", "labelme_format"):
        loaded = boxes(name)
        assert len(loaded) == 12
        assert loaded == {photo: reference[photo] for photo in loaded}


def test_labelme_shapes_and_embedded_pictures(tmp_path):
    def encoded(pixels):
        content = save(tmp_path / "t.png", pixels).read_bytes()
        (tmp_path / "t.png").unlink()
        return base64.b64encode(content).decode()

    shapes = [
        {"label": "Cable", "shape_type": "linestrip", "points": [[0, 0], [9, 9], [20, 9]]},
        {"label": "cable", "shape_type": "point", "points": [[5, 5]]},
        {"label": "tree", "shape_type": "circle", "points": [[50, 50], [50, 60]]},
        {
            "label": "tree",
            "shape_type": "mask",
            "points": [[5, 6], [14, 15]],
            "mask": encoded(np.ones((10, 10), np.uint8)),
        },
    ]
    write(tmp_path / "own", {"a.json": labelme(*shapes, imageData=encoded(PICTURE))})
    save(tmp_path / "another flight" / "a.jpg", PICTURE[:50, :50])
    (sample,) = spanwatch.load_dataset(tmp_path / "own").samples
    assert [(s.label, s.kind) for s in sample.shapes[:2]] == [("cable", "line"), ("cable", "point")]
    np.testing.assert_allclose(
        [s.box for s in sample.shapes[2:]], [[40, 40, 60, 60], [5, 6, 14, 15]]
    )
    assert sample.photo().pixels.shape == PICTURE.shape


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_on_a_sideways_photo_are_turned_upright(tmp_path, orientation):
    stored, exif = PICTURE.copy(), Image.Exif()
    stored[10:60, 20:120], exif[274] = 255, orientation
    save(tmp_path / "a.jpg", stored, exif=exif)
    write(tmp_path, {"a.xml": voc()})
    (sample,) = spanwatch.load_dataset(tmp_path).samples
    assert sample.photo().pixels[filled(sample.shapes, (200, 100), 1)].mean() > 240


def test_bad_files_are_named_and_their_photos_are_not_taken_for_empty(tmp_path):
    for name in "abcde":
        save(tmp_path / f"{name}.jpg", PICTURE)
    (tmp_path / "e.jpg").write_text("not a picture")
    write(
        tmp_path,
        {"a.xml": voc(), "b.xml": voc()[:50], "c.xml": voc(box=[1, 2, "nan", 4]), "e.xml": voc()},
    )
    dataset = spanwatch.load_dataset(tmp_path)
    assert [sample.name for sample in dataset.samples] == ["a.jpg", "d.jpg"]
    assert [problem.split(": ")[0][-5:] for problem in dataset.problems] == [
        "b.xml",
        "c.xml",
        "e.xml",
    ]
    assert "鸟巢 1. Photos without labels: 1" in dataset.summary()


def test_the_same_name_in_two_splits_keeps_its_own_labels(tmp_path):
    for split, width in (("train", 200), ("val", 100)):
        save(tmp_path / "images" / split / "1.jpg", PICTURE[:, :width])
        write(tmp_path, {f"labels/{split}/1.txt": "0 0.5 0.5 1 1"})
    samples = spanwatch.load_dataset(tmp_path).samples
    assert {s.name: s.shapes[0].box[2] for s in samples} == {
        "images/train/1.jpg": 200,
        "images/val/1.jpg": 100,
    }


def test_whole_photo_labels_from_folders_or_a_table(tmp_path):
    for name in ("Clear/a.jpg", "树障/b.jpg"):
        save(tmp_path / name, PICTURE)
    by_folder = spanwatch.load_dataset(tmp_path)
    write(tmp_path, {"labels.csv": "My labels\n\nLabel;File name\nclear;a.jpg\n树障;树障\\b.jpg\n"})
    for dataset in (
        by_folder,
        spanwatch.load_dataset(tmp_path),
        spanwatch.load_dataset(tmp_path / "labels.csv"),
    ):
        assert {s.path.name: s.label for s in dataset.samples} == {
            "a.jpg": "clear",
            "b.jpg": "树障",
        }


@pytest.mark.parametrize(
    ("label", "tree"),
    [("tree_barrier", True), ("树障", True), ("street", False), ("no_tree", False)],
)
def test_which_names_mean_a_tree(label, tree):
    assert is_tree(label) == tree


def test_copies_and_sites_never_straddle_a_split(objects, scenes, tmp_path):
    for number in range(12):
        image = np.array(Image.open(objects / "images" / f"{number}.png"))
        save(tmp_path / "ab"[number % 2] / f"p{number}.png", image)
        save(tmp_path / "ab"[number % 2] / f"q{number}.jpg", np.fliplr(image) // 2)
    save(tmp_path / "a" / "r.jpg", scenes["crossing"].image[:, :800])
    save(tmp_path / "a" / "s.jpg", scenes["crossing"].image[:, 100:])
    (sites := tmp_path / "a" / "sites.txt").write_text("photo,site\np0,north\np1.png,North\n")
    dataset = with_sites(spanwatch.load_dataset(tmp_path), sites)
    for seed in range(5):
        training, test = (
            {s.path.stem for s in part.samples} for part in split_dataset(dataset, 0.25, seed)
        )
        assert (len(training) + len(test), 4 <= len(test) <= 9) == (26, True)
        pairs = [("r", "s"), ("p0", "p1"), *((f"p{n}", f"q{n}") for n in range(12))]
        assert all((a in test) == (b in test) for a, b in pairs)


@given(st.integers(0, 10**6))
def test_augmented_labels_follow_the_pixels(seed):
    outline = make_shape("a", "polygon", [[70, 30], [130, 35], [110, 70]])
    image = np.dstack([filled([outline], PICTURE.shape, 1) * np.uint8(255)] * 3)
    bounds = Augment(rotation=40, shift=0.1, gaussian_noise=10, salt_and_pepper=0.002)
    varied, (moved,) = augment(image, [outline], bounds, np.random.default_rng(seed))
    drawn, bright = filled([moved], image.shape, 1), varied[..., 1] > 110
    assert (drawn & bright).sum() / (drawn | bright).sum() > 0.85


def test_a_namesake_of_another_shape_in_a_sibling_folder_is_not_the_picture(tmp_path):
    write(tmp_path / "own", {"a.xml": voc()})
    save(tmp_path / "other" / "a.jpg", np.zeros((500, 500, 3), np.uint8))
    assert spanwatch.load_dataset(tmp_path / "own").samples[0].path is None
    path = save(tmp_path / "other" / "a.jpg", PICTURE)
    assert spanwatch.load_dataset(tmp_path / "own").samples[0].path == path
