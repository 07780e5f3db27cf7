"""Pictures as cameras, microscopes and phones save them."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from vj.formats.images import image_size, read_image

STORED = {2: np.fliplr, 3: lambda grey: np.rot90(grey, 2), 6: np.rot90, 8: lambda grey: np.rot90(grey, -1)}
"""From an upright picture to how it is stored under each EXIF orientation."""


@pytest.fixture
def grey(astronaut):
    return np.ascontiguousarray(astronaut[:260, 100:400, 1])


def is_like(pixels, expected):
    return pixels.shape == expected.shape and np.abs(pixels.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u2", 16, 0),
        ("u2", 1, 29_000),
        ("i2", 9, -1000),
        ("i4", 3, 0),
        ("f4", 0.01, -1),
        ("f8", 1e-4, 20),
    ],
)
def test_deep_pixels_are_scaled_by_their_content(grey, tmp_path, dtype, scale, offset, orientation):
    deep = (STORED.get(orientation, np.asarray)(grey) * float(scale) + offset).astype(dtype)
    deep[5, 5] = 30_000  # A hot pixel.
    tifffile.imwrite(tmp_path / "a.tif", deep, extratags=[(0x0112, "H", 1, orientation)])
    assert is_like(read_image(tmp_path / "a.tif"), grey)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "deep.tif"])
def test_orientation_is_applied_once(grey, tmp_path, suffix, orientation):
    path = tmp_path / f"a.{suffix}"
    stored = STORED[orientation](grey)
    exif = Image.Exif()
    exif[0x0112] = orientation
    if suffix == "deep.tif":
        tifffile.imwrite(path, np.dstack([stored.astype("u2") * 16] * 3), extratags=[(0x0112, "H", 1, orientation)])
    else:
        Image.fromarray(stored).save(path, exif=exif, quality=98) if suffix != "tif" else Image.fromarray(stored).save(
            path, exif=exif
        )
    assert is_like(read_image(path), grey) and image_size(path) == grey.shape[::-1]


def test_odd_metadata_does_no_harm(grey, tmp_path):
    entries = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(
        "<HHI4s", 0x011A, 2, 3, b"72"
    )  # A number as text.
    Image.fromarray(np.rot90(grey)).save(
        tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4), quality=98
    )
    Image.fromarray(grey).save(tmp_path / "b.jpg", xmp=b'<x tiff:Orientation="6"/>', quality=98)
    assert is_like(read_image(tmp_path / "a.jpg"), grey) and is_like(read_image(tmp_path / "b.jpg"), grey)


def test_heic_is_read(grey, tmp_path):
    import pillow_heif

    pillow_heif.from_pillow(Image.fromarray(grey).convert("RGB")).save(tmp_path / "a.HEIC", quality=95)
    assert is_like(read_image(tmp_path / "a.HEIC"), grey)


def test_every_page_is_scanned_and_copied(run, grey):
    pages = [Image.fromarray(page) for page in (np.zeros_like(grey), grey, grey)]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    rows = run("detect", "a.tif", "--blur", "out").stdout.splitlines()
    assert [row.split(",")[6] for row in rows] == ["frame", "1", "2"]
    assert Image.open("out/a.tif").n_frames == 3 and run("detect", "out/a.tif").stdout.count("\n") == 1


def test_copies_keep_transparency_and_profile_but_no_location(run, grey):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    opacity = np.full_like(grey, 255)
    opacity[-9:] = 0
    exif = Image.Exif()
    exif.get_ifd(0x8825)[1] = "N"
    Image.fromarray(np.dstack([grey, grey, grey, opacity])).save("a.png", icc_profile=profile, exif=exif)
    run("detect", "a.png", "--draw", "drawn", "--blur", "blurred")
    for copy in map(Image.open, ("drawn/a.png", "blurred/a.png")):
        assert np.array_equal(copy.getchannel("A"), opacity)
        assert copy.info["icc_profile"] == profile and not copy.getexif()


def test_a_search_tells_what_it_left_out_and_never_hangs(run, grey):
    Path("photos").mkdir()
    Image.fromarray(grey).save("photos/a.jpg")
    for name in ("b.CR2", "c.dng", "d.mp4"):
        Path("photos", name).touch()
    os.mkfifo("photos/e.jpg")
    for name in ("loop", "other loop"):
        Path("photos", name).symlink_to(".")
    result = run("detect", "photos")
    assert all(words in result.stderr for words in ("1 video(s)", "2 picture(s)", "e.jpg was not read"))
    assert run("detect", "photos/**/*.jpg").stdout == result.stdout and result.stdout.count("\n") == 2


def test_a_path_through_a_link_means_what_the_system_says(run, grey):
    Path("far/below").mkdir(parents=True)
    Path("link").symlink_to("far/below")
    Image.fromarray(grey).save("far/a.png")
    Image.fromarray(grey * 0).save("a.png")
    assert run("detect", "a.png", "link/../a.png", "--draw", "out").stdout.splitlines()[1].startswith("link/../a.png,")
    assert sorted(map(str, Path("out").rglob("*.png"))) == ["out/a.png", "out/far/a.png"]


def test_running_out_of_memory_loses_one_picture(run, grey, monkeypatch):
    for name in "ab":
        Image.fromarray(grey[: 250 if name == "a" else 260]).save(f"{name}.png")

    def open_or_fail(file, **options):
        if (image := real_open(file, **options)).height == 250:
            raise MemoryError
        return image

    real_open = Image.open
    monkeypatch.setattr(Image, "open", open_or_fail)
    result = run("detect", ".", code=1)
    assert "a.png: there is not enough memory" in result.stderr and "b.png" in result.stdout
