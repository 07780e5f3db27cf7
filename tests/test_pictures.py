"""Pictures as cameras, microscopes and phones save them."""

import os
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin
from platforms import not_on_windows

from vj import VjError
from vj.formats.frames import read_frames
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


@pytest.fixture
def bgr(astronaut):
    """With black and white in it, so that stretching changes nothing."""
    pixels = astronaut[:260:4, 100:400:4].copy()
    pixels[-4:, :4], pixels[-4:, -4:] = 0, 255
    return pixels


LAYOUTS = {
    "strips": {"rowsperstrip": 7},
    "planar": {"planarconfig": "separate"},
    "planar tiles": {"planarconfig": "separate", "tile": (16, 32), "compression": "zlib"},
    "big-endian BigTIFF": {"byteorder": ">", "bigtiff": True},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 16), ("f4", 0.01)])
@pytest.mark.parametrize(("photometric", "other_bands"), [("rgb", 0), ("rgb", 1), ("rgb", 3), ("minisblack", 1)])
def test_every_tiff_layout_gives_the_same_colours(bgr, tmp_path, layout, dtype, scale, photometric, other_bands):
    bands = (np.dstack([bgr[..., ::-1], *[bgr[..., 0] // 16] * other_bands]) * float(scale)).astype(dtype)
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.moveaxis(bands, 2, 0) if "planar" in layout else bands,
        photometric=photometric,
        extrasamples=["unspecified"] * (other_bands + 2 * (photometric == "minisblack")),
        **{"planarconfig": "contig", **LAYOUTS[layout]},
    )
    assert is_like(read_image(tmp_path / "a.tif", colour=True), bgr)


@pytest.mark.parametrize("meaning", ["unassalpha", "assocalpha"])
def test_a_tiffs_opacity_is_honoured(bgr, tmp_path, meaning):
    opacity = np.ones((*bgr.shape[:2], 1))
    opacity[:9] = 0.5
    colours = bgr[..., ::-1] * (opacity if meaning == "assocalpha" else 1)
    bands = np.dstack([colours * 257.0, opacity * 65535]).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb", extrasamples=[meaning])
    assert is_like(read_image(tmp_path / "a.tif", colour=True)[:9], bgr[:9] / 2 + 127.5)


@pytest.mark.parametrize(
    ("name", "is_colour"), [("lzw.tif", False), ("lzw.tif", True), ("a.jp2", False), ("a.jp2", True), ("a.png", True)]
)
def test_twelve_bits_in_a_file_of_sixteen_are_not_dark(bgr, tmp_path, name, is_colour):
    pixels = bgr if is_colour else bgr[..., 1]
    options = {"lzw.tif": [cv2.IMWRITE_TIFF_COMPRESSION, 5], "a.jp2": [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000]}
    cv2.imwrite(str(tmp_path / name), pixels.astype("u2") * 16, options.get(name, []))
    assert is_like(read_image(tmp_path / name, is_colour), pixels)


def test_a_fourth_band_of_jpeg_2000_is_opacity_only_if_the_file_says_so(bgr, tmp_path):
    path = tmp_path / "a.jp2"
    Image.fromarray(np.dstack([bgr[..., ::-1], np.zeros_like(bgr[..., 0])])).save(path)
    assert (read_image(path) == 255).all()
    path.write_bytes(path.read_bytes().replace(b"cdef", b"free"))
    assert is_like(read_image(path, colour=True), bgr)


def test_a_png_may_hold_megabytes_of_metadata(grey, tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    Image.fromarray(grey).save(tmp_path / "a.png", pnginfo=chunks, icc_profile=bytes(2_000_000))
    assert is_like(read_image(tmp_path / "a.png"), grey)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate"])
def test_a_tiff_that_is_cut_short_loses_no_page_in_silence(grey, tmp_path, compression):
    path = tmp_path / "a.tif"
    pages = [Image.fromarray(grey[:40, :40])] * 3
    pages[0].save(path, save_all=True, append_images=pages[1:], compression=compression)
    whole = path.read_bytes()
    for length in range(4, len(whole) - 100, 97):
        path.write_bytes(whole[:length])
        with pytest.raises(VjError, match=r"a\.tif: "):
            list(read_frames(str(path), colour=False))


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
    assert {row.split(",")[6] for row in rows} == {"frame", "1", "2"}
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


def test_a_picture_that_jpeg_cannot_hold_does_not_stop_the_copies(run):
    Image.new("L", (70_000, 2)).save("a.jpg", "PNG")
    Image.new("L", (9, 9)).save("b.jpg")
    run("detect", ".", "--draw", "out")
    assert [Image.open(f"out/{name}.jpg").size for name in "ab"] == [(70_000, 2), (9, 9)]


@not_on_windows("pipes in folders")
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


@not_on_windows("link/.. that follows the link")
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
