from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import vj
from vj.batch.blurring import blur_boxes, bridged, wary
from vj.formats.video.writing import writing_video


def detail(pixels):
    return np.abs(cv2.Laplacian(pixels.astype(np.float32), -1)).mean()


def test_the_box_and_the_head_around_it_keep_no_detail(rng):
    noise = rng.integers(0, 256, (200, 200, 3), np.uint8)
    blurred = blur_boxes(noise, np.array([[80.0, 80, 40, 40]]))
    assert blurred[80:120, 80:120].std() < 5 and blurred[71:80, 94:106].std() < 5
    assert (blurred[140:] == noise[140:]).all()


def test_blurring_looks_harder_than_a_listing_unless_told_otherwise():
    harder = wary(vj.Detector("face", "fast", min_size=50))
    assert (harder.preset, harder.settings.min_size) == ("thorough", 50)
    assert harder.threshold < vj.Detector("face", "thorough").threshold
    assert wary(vj.Detector("face", threshold=99)).threshold == 99


def test_missed_frames_take_boxes_from_before_and_after():
    seen, nothing = np.array([[10.0, 10, 20, 20]]), np.empty((0, 4))
    for frames, missed in (([seen, nothing, nothing], 2), ([nothing, nothing, seen], 0)):
        [[x, y, width, height]] = bridged(frames, missed)
        assert x < 10 and y < 10 and x + width > 30 and y + height > 30
    assert bridged([seen, seen + 1, seen], 1).tolist() == (seen + 1).tolist()


def test_a_face_stays_hidden_in_frames_where_it_cannot_be_found(run, astronaut):
    portrait = np.ascontiguousarray(astronaut[:256, 100:356])
    face = np.s_[80:160, 85:165]
    overturned = portrait.copy()
    overturned[face] = portrait[face][::-1, :, ::-1].swapaxes(0, 1)
    with writing_video(Path("clip.mp4"), "clip.mp4") as append:
        for number in range(12):
            append(portrait if number in (4, 5) else overturned, None)
    run("detect", "clip.mp4", "--model", "face", "--blur", "out")
    with av.open("out/clip.mp4") as video:
        details = [detail(frame.to_ndarray(format="bgr24")[face]) for frame in video.decode()]
    assert len(details) == 12 and max(details) < 0.1 * detail(portrait[face])


@pytest.mark.parametrize("opacity", [0, 2, 12])
@pytest.mark.parametrize("form", ["RGBA.png", "LA.png", "P.png", "RGBA.tif"])
def test_no_face_stays_sharp_under_transparent_pixels(run, astronaut, form, opacity):
    grey = Image.fromarray(astronaut[:256, 100:356, 1])
    mode = form.split(".")[0]
    image = grey.convert(mode)
    if mode == "P":
        image.save(form, transparency=bytes([opacity] * 256))
    else:
        image.putalpha(opacity)
        image.save(form)
    run("detect", form, "--blur", "out")
    [copy] = Path("out").glob("*.png")
    face = np.s_[80:160, 85:165]
    assert detail(np.asarray(Image.open(copy).convert("L"))[face]) < 0.1 * detail(np.asarray(grey)[face])


def test_a_face_drawn_in_opacity_alone_is_hidden(run, astronaut):
    opacity = astronaut[:256, 100:356, 1]
    Image.fromarray(np.dstack([np.full_like(opacity, 255), opacity])).save("a.png")
    run("detect", "a.png", "--blur", "out")
    face = np.s_[80:160, 85:165]
    assert detail(np.asarray(Image.open("out/a.png").getchannel("A"))[face]) < 0.1 * detail(opacity[face])
