from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import vj
from vj.batch.blurring import blur_boxes
from vj.detection.hiding.evidence import hidden_in_video
from vj.detection.hiding.wary import WaryFinder
from vj.formats.frames import Frame, read_frames
from vj.formats.video.writing import writing_video


def detail(pixels):
    return np.abs(cv2.Laplacian(pixels.astype(np.float32), -1)).mean()


def test_the_box_and_the_head_around_it_keep_no_detail(rng):
    noise = rng.integers(0, 256, (200, 200, 3), np.uint8)
    blurred = blur_boxes(noise, vj.Detections.of([80, 80, 40, 40], [1]))
    assert blurred[80:120, 80:120].std() < 5 and blurred[71:80, 94:106].std() < 5
    assert (blurred[140:] == noise[140:]).all()


def test_blurring_looks_harder_than_a_listing_unless_told_otherwise():
    harder = WaryFinder(vj.Detector("face", "fast", min_size=50)).eager
    assert (harder.preset, harder.settings.min_size) == ("thorough", 50)
    assert harder.threshold < vj.Detector("face", "thorough").threshold
    assert WaryFinder(vj.Detector("face", threshold=99)).eager.threshold == 99


def hidden_boxes(rng, strengths, cut_at=99):
    """A patch of a scene moves 6 pixels a frame, and is found with those strengths, or at 0 is not."""
    scenes = [cv2.GaussianBlur(rng.integers(0, 256, (200, 700), np.uint8), (0, 0), 3) for _ in range(2)]
    frames = []
    for number, strength in enumerate(strengths):
        found = vj.Detections.of([250 - 6 * number, 80, 40, 40], [strength])[: bool(strength)]
        pixels = scenes[number >= cut_at][:, 6 * number :][:, :400].copy()
        frames.append((Frame(number, pixels), found, found.scores, None))
    return [found.boxes.tolist() for found, _ in hidden_in_video(frames)]


def test_a_sure_object_is_followed_both_ways_up_to_a_cut(rng):
    boxes = hidden_boxes(rng, [0] * 10 + [1.2, 0, 0, 1.5] + [0] * 20, cut_at=28)
    assert np.abs(np.vstack(boxes[:28]) - [[250 - 6 * number, 80, 40, 40] for number in range(28)]).max() <= 6
    assert not any(boxes[28:])


def test_evidence_adds_up_and_a_flicker_is_dropped(rng):
    assert all(hidden_boxes(rng, [0.9] * 12))
    assert not any(hidden_boxes(rng, [0] * 5 + [1.2] + [0] * 6))
    assert hidden_boxes(rng, [1.05]) == [[[250, 80, 40, 40]]]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_picture_on_its_side(run, astronaut, turns):
    cv2.imwrite("a.png", np.rot90(astronaut, turns))
    run("detect", "a.png", "--blur", "out")
    face = np.s_[80:160, 185:265]
    assert detail(np.rot90(cv2.imread("out/a.png"), -turns)[face]) < 0.1 * detail(astronaut[face])


@pytest.mark.parametrize("light", [0.35, 0.7, 1])
def test_a_face_that_is_wider_than_the_picture(run, astronaut, light):
    cv2.imwrite("a.png", close_up := (light * astronaut[85:165, 190:260]).astype(np.uint8))
    run("detect", "a.png", "--blur", "out")
    assert detail(cv2.imread("out/a.png")) < 0.1 * detail(close_up)


@pytest.mark.parametrize("table", ["found.csv", "found.jsonl", "found.json"])
def test_the_table_lists_exactly_what_was_hidden(run, astronaut, table):
    with writing_video(Path("clip.mp4"), "clip.mp4") as append:
        for number in range(8):
            append(np.ascontiguousarray(astronaut[:256, 20 * number :][:, :256]), None)
    cv2.imwrite("a.png", astronaut)
    run("detect", "clip.mp4", "a.png", "--blur", "first", "-o", table)
    run("detect", "clip.mp4", "a.png", "--blur", "second", "--boxes", table)
    for name in ("clip.mp4", "a.png"):
        original, first, second = (
            [frame.pixels for frame in read_frames(f"{folder}/{name}", True)] for folder in (".", "first", "second")
        )
        assert np.array_equal(first, second) and not np.array_equal(first, original)


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,width,height,score\na.png,300,300,80,80,\n",
        "\ufeffImage;X;Y;Width;Height;Score;Frame\r\n\r\nphotos\\a.png;300;300;80;80;0,5;\r\n",
        "filename,xmin,ymin,xmax,ymax,class\na.png,300,300,380,380,plate\n",
    ],
)
def test_given_boxes_take_the_place_of_the_model(run, astronaut, text):
    cv2.imwrite("a.png", astronaut)
    Path("boxes.csv").write_bytes(text.encode())
    run("detect", "a.png", "--boxes", "boxes.csv", "--blur", "out")
    copy = cv2.imread("out/a.png")
    assert (copy[:250] == astronaut[:250]).all() and detail(copy[300:380, 300:380]) < 0.1 * detail(
        astronaut[300:380, 300:380]
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.png,900,1,50,50,1,,dog", "covers no pixel"),
        ("a.png,0.3,0.2,0.3,0.4,1,,dog", "covers no pixel"),
        ("a.png,1,1,50,50,1,3,dog", "has no frame 3"),
        ("clip.mp4,1,1,50,50,1,4,dog", "its frames are 0 to 3"),
        ("clip.mp4,1,1,50,50,1,-1,dog", "has no frame -1"),
        ("copies/a.png,1,1,50,50,1,,dog", "another file than the input"),
        ("a.png,1,1,50,50,1,,", "needs a label"),
    ],
)
def test_a_row_that_would_hide_nothing_is_named(run, small_inputs, row, message):
    Path("copies").mkdir()
    Path("copies/a.png").touch()
    others = "a.png,1,1,9,9,1,,cat\na.png,1,1,9,9,1,,dog"
    Path("boxes.csv").write_text(f"image,x,y,width,height,score,frame,label\n{row}\n{others}\n")
    errors = run("detect", *small_inputs, "--boxes", "boxes.csv", "--blur", "out", code=1).stderr
    assert "boxes.csv:2" in errors and message in errors


@pytest.fixture
def small_inputs(run, astronaut):
    picture = np.ascontiguousarray(astronaut[:256:2, 100:356:2])
    cv2.imwrite("a.png", picture)
    with writing_video(Path("clip.mp4"), "clip.mp4") as append:
        for _ in range(4):
            append(picture, None)
    return "a.png", "clip.mp4"


def test_tracking_drops_no_given_box(run, small_inputs):
    rows = [f"clip.mp4,{10 + frame % 2 * 3},10,30,30,{frame}" for frame in range(4)] + ["clip.mp4,90,90,20,20,3"]
    Path("boxes.csv").write_text("\n".join(["image,x,y,width,height,frame", *rows]))
    lines = run("detect", "clip.mp4", "--boxes", "boxes.csv", "--track").stdout.splitlines()[1:]
    assert [(line.split(",")[1], line.split(",")[-1]) for line in lines] == [("10", "1"), ("13", "1")] * 2 + [
        ("90", "")
    ]


@pytest.mark.parametrize("form", ["yolo", "voc", "labelme"])
def test_written_labels_can_be_given_back(run, small_inputs, form):
    run("detect", "a.png", "--format", form, "-o", "labels")
    first, again = (run("detect", "a.png", *words).stdout.splitlines()[1] for words in ((), ("--boxes", "labels")))
    assert first.split(",")[:5] == again.split(",")[:5]


def test_tracking_a_folder_hides_no_less(run, astronaut):
    Path("photos").mkdir()
    for number, picture in enumerate((astronaut[256:, :256], astronaut[:256:6, 100:356:6], astronaut[256:, 256:])):
        cv2.imwrite(f"photos/{number}.png", picture)
    alone, tracked = (run("detect", "photos", "--blur", f"out{len(more)}", *more).stdout for more in ((), ("--track",)))
    assert alone.count("\n") > 1 and all(line in tracked for line in alone.splitlines())


def test_boxes_that_would_hide_nothing_are_refused(run, astronaut):
    for name in ("a.png", "other.png"):
        cv2.imwrite(name, astronaut)
    for name, message in (("b.png", "boxes.csv:2"), ("other.png", "other files")):
        Path("boxes.csv").write_text(f"image,x,y,width,height,score\n{name},1,1,50,50,1\n")
        assert message in run("detect", "a.png", "--boxes", "boxes.csv", "--blur", "out", code=1).stderr
    assert "place of a model" in run("detect", "a.png", "--boxes", "boxes.csv", "--model", "face", code=2).stderr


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
