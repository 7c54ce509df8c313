import csv
import json

import cv2
from PIL import ExifTags, Image


def save(path, pixels, position=None, pitch=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if position:
        exif, (north, east) = Image.Exif(), position
        gps = {1: "NS"[north < 0], 2: (abs(north), 0, 0), 3: "EW"[east < 0], 4: (abs(east), 0, 0)}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(gps)
        options["exif"] = exif
    if pitch is not None:
        options["xmp"] = f'<x drone-dji:GimbalPitchDegree="{pitch:+.1f}"/>'.encode()
    Image.fromarray(pixels).save(path, **{"quality": 95} | options)
    return path


def save_video(path, frames, fps=2):
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, frames[0].shape[1::-1]
    )
    for frame in frames:
        writer.write(frame[..., ::-1].copy())
    writer.release()
    return path


def results_in(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


# Needs no download, and takes milliseconds.
TOY_BACKBONE = {"backbone": "test_resnet", "pretrained": False}
