import struct
import zlib

import cv2
import numpy as np
import pytest
from helpers import save
from PIL import Image

from spanwatch.errors import UnreadableError
from spanwatch.photos import photo_size, read_photo

FORMS = {
    "plain.PNG": lambda image, path: image.save(path),
    "alpha.png": lambda image, path: image.convert("RGBA").save(path),
    "plain.bmp": lambda image, path: image.save(path),
    "plain.webp": lambda image, path: image.save(path, lossless=True),
    "cmyk.tif": lambda image, path: image.convert("CMYK").save(path),
    "deep.TIFF": lambda image, path: cv2.imwrite(
        str(path), np.array(image)[..., ::-1] * np.uint16(257)
    ),
    "really-png.jpg": lambda image, path: image.save(path, "PNG"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_lossless_form_gives_the_same_pixels(tmp_path, scenes, name):
    FORMS[name](Image.fromarray(scenes["covering"].image), tmp_path / name)
    np.testing.assert_array_equal(read_photo(tmp_path / name).pixels, scenes["covering"].image)


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    grey = np.arange(256, dtype=np.uint16).reshape(16, 16)
    cv2.imwrite(str(tmp_path / "grey.tif"), grey * 257)
    np.testing.assert_array_equal(read_photo(tmp_path / "grey.tif").pixels[..., 1], grey)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(
    ("orientation", "store"),
    [(2, np.fliplr), (3, lambda a: np.rot90(a, 2)), (6, np.rot90), (8, lambda a: np.rot90(a, -1))],
)
def test_exif_rotation_is_undone(tmp_path, scenes, suffix, orientation, store):
    upright, exif = scenes["crossing"].image, Image.Exif()
    exif[274] = orientation
    Image.fromarray(store(upright)).save(path := tmp_path / f"照片.{suffix}", exif=exif)
    photo = read_photo(path)
    assert (photo.width, photo.height) == photo_size(path) == (900, 600)
    assert np.abs(photo.pixels - upright.astype(int)).mean() < 6


def test_a_large_photo_is_reduced_but_keeps_its_size(tmp_path):
    photo = read_photo(save(tmp_path / "large.jpg", np.zeros((3001, 4100, 3), np.uint8)))
    assert (photo.width, photo.height, photo.pixels.shape) == (4100, 3001, (751, 1025, 3))


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.98])
def test_a_file_cut_short_is_refused(tmp_path, scenes, share):
    content = save(path := tmp_path / "cut.jpg", scenes["crossing"].image).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(UnreadableError):
        read_photo(path)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    content = bytearray(
        save(path := tmp_path / "huge.png", np.zeros((16, 16, 3), np.uint8)).read_bytes()
    )
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(UnreadableError, match="250,000,000"):
        read_photo(path)


@pytest.mark.parametrize("spelling", ["GpsLongitude", "GpsLongtitude", "Longitude"])
def test_positions_come_from_xmp_when_exif_has_no_fix(tmp_path, spelling):
    xmp = f'<a drone-dji:GpsLatitude="-33.5"><drone-dji:{spelling}>+151.25</drone-dji:{spelling}>'
    path = save(tmp_path / "a.jpg", np.zeros((20, 20, 3), np.uint8), (0, 0), xmp=xmp.encode())
    camera = read_photo(path).camera
    assert (camera.latitude, camera.longitude) == (-33.5, 151.25)
    assert read_photo(save(path, np.zeros((20, 20, 3), np.uint8), (0, 0))).camera.latitude is None
