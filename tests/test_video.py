"""A copy shows what a player shows of the original."""

import csv
import io
import ntpath
import os
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from vj.batch import listing
from vj.formats.video import addresses
from vj.formats.video.reading import read_frames


def write_video(
    name, frames, times=None, codec="libx264", sound=None, pixel_shape=None, turn=None, matrix=2, **options
):
    """`times` are in tenths of a second. `sound` is a codec, a rate and a length in seconds."""
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.codec_context.colorspace = matrix
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if pixel_shape:
            stream.codec_context.sample_aspect_ratio = pixel_shape
        if turn:
            stream.set_display_rotation(**turn)
        track = container.add_stream(*sound[:2], layout="mono") if sound else None
        for tenths, pixels in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "bgr24")
            frame.pts = tenths
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if track:
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(sound[1] * sound[2], dtype="f4"))[None], "fltp", "mono")
            tone.rate = sound[1]
            tone.pts = 0
            container.mux(track.encode(tone) + track.encode(None))


@pytest.fixture
def portrait(astronaut):
    return astronaut[:240, 80:400]


def frames_with_faces(text):
    return [int(row["frame"]) for row in csv.DictReader(io.StringIO(text))]


def test_every_frame_is_scanned_and_counted(run, portrait):
    write_video("clip.h264", [np.roll(portrait, 2 * number, axis=1) * np.uint8(number != 2) for number in range(8)])
    one, three = (run("detect", "clip.h264", "--jobs", jobs, "--counts", "counts.csv").stdout for jobs in (1, 3))
    assert one == three and frames_with_faces(one) == [0, 1, 3, 4, 5, 6, 7]
    assert Path("counts.csv").read_text().splitlines()[2:4] == ["clip.h264,1,1", "clip.h264,2,0"]


def test_a_copy_keeps_timing_pixel_shape_and_sound(run, portrait):
    write_video("clip.mkv", [portrait] * 4, times=[0, 1, 7, 9], sound=("aac", 8000, 3), pixel_shape=Fraction(4, 3))
    run("detect", "clip.mkv", "--blur", "out")
    original, copy = (
        [(frame.time, frame.pixel_shape) for frame in read_frames(name)] for name in ("clip.mkv", "out/clip.mkv.mp4")
    )
    assert np.array(copy, float) == pytest.approx(np.array(original, float), abs=0.002) and copy[0][1] == Fraction(4, 3)
    with av.open("out/clip.mkv.mp4") as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) == pytest.approx(24_000, abs=2100)


def sound_in(name):
    """The start and the length of each piece, in seconds."""
    with av.open(name) as container:
        return np.array([(sound.time, sound.samples / sound.rate) for sound in container.decode(audio=0)])


def join(name, *parts):
    Path(name).write_bytes(b"".join(Path(part).read_bytes() for part in parts))


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.avi", "mp3", 11025), ("a.mkv", "mp3", 8000), ("a.mov", "pcm_s16le", 96000), ("a.mkv", "flac", 37800)],
)
def test_sound_that_mp4_cannot_hold_is_encoded_afresh(run, portrait, name, codec, rate):
    write_video(name, [portrait] * 3, codec="mpeg4", sound=(codec, rate, 2))
    run("detect", name, "-m", "face", "--draw", "out")
    assert sound_in(f"out/{name}.mp4")[:, 1].sum() == pytest.approx(2.15, abs=0.2)


@pytest.mark.parametrize(
    ("rate", "options"),
    [(48000, {}), (32000, {}), (48000, {"mpegts_start_pid": "512"}), (48000, {"output_ts_offset": "9000"})],
)
def test_joined_recordings_keep_all_their_sound_in_its_place(run, portrait, rate, options):
    write_video("1.ts", [portrait[:64, :64]] * 30, sound=("aac", 48000, 1))
    write_video("2.ts", [portrait[:64, :64]] * 20, sound=("aac", rate, 2), **options)
    join("a.ts", "1.ts", "2.ts", "2.ts")
    run("detect", "a.ts", "-m", "face", "--draw", "out")
    times = [float(frame.time) for frame in read_frames("out/a.ts.mp4")]
    starts, lengths = sound_in("out/a.ts.mp4").T
    assert len(times) == 70 and times[65] == pytest.approx(6.6, abs=0.2)
    assert lengths.sum() == pytest.approx(5, abs=0.3) and starts[-1] == pytest.approx(times[65] + 0.5, abs=0.2)


def test_a_copy_has_the_largest_frame_size_and_stretches_nothing(run):
    shapes = [(48, 64), (96, 128), (48, 64), (128, 96)]
    for number, shape in enumerate(shapes):
        write_video(f"{number}.ts", [np.full((*shape, 3), 200, np.uint8)] * 10, sound=("aac", 48000, 1))
    join("a.ts", "0.ts", "1.ts", "2.ts", "3.ts")
    run("detect", "a.ts", "-m", "face", "--draw", "out")
    original, copy = (list(read_frames(name)) for name in ("a.ts", "out/a.ts.mp4"))
    assert {frame.pixels.shape for frame in copy} == {(128, 128, 3)}
    assert [(frame.pixels[..., 0] > 100).sum() for frame in copy] == [96 * 128] * 40
    assert [float(frame.time) for frame in copy] == pytest.approx([float(frame.time) for frame in original], abs=0.002)
    assert sound_in("out/a.ts.mp4")[:, 1].sum() == pytest.approx(4, abs=0.3)
    assert not [path for path in Path("out").iterdir() if path.is_dir()]


def test_no_colour_matrix_or_frame_size_stops_a_batch(run, portrait):
    for matrix in range(1, 15):
        write_video(f"{matrix}.mkv", [portrait[:32, :32]], codec="ffv1", matrix=matrix)
    write_video("0-wide.mkv", [np.zeros((16, 20_000, 3), np.uint8)], codec="ffv1")
    result = run("detect", "*.mkv", "-m", "face", "--skip-bad", "--draw", "out")
    assert result.stderr.count("Skipped") == 4 and "the video cannot be encoded" in result.stderr
    assert {path.name for path in Path("out").glob("*.mp4")} == {
        f"{matrix}.mkv.mp4" for matrix in range(1, 15) if matrix not in (8, 11, 14)
    }


@pytest.mark.parametrize(
    ("turn", "stored"),
    [
        ({"degrees": 90}, lambda pixels: np.rot90(pixels, -1)),
        ({"degrees": 180}, lambda pixels: np.rot90(pixels, 2)),
        ({"degrees": 0, "hflip": True}, np.fliplr),
    ],
)
def test_turned_and_mirrored_videos_are_upright(run, portrait, turn, stored):
    write_video("clip.mp4", [stored(portrait)] * 2, turn=turn)
    assert frames_with_faces(run("detect", "clip.mp4", "-m", "face", "--draw", "out").stdout) == [0, 1]
    assert np.abs(next(read_frames("out/clip.mp4")).pixels.astype(int) - portrait).mean() < 12


def test_a_damaged_video_is_reported_and_its_good_frames_kept(run, portrait):
    write_video("clip.avi", [portrait] * 30, codec="mjpeg")
    data = Path("clip.avi").read_bytes()
    Path("cut.avi").write_bytes(data[: len(data) // 2])
    Path("text.mp4").write_text("not a video")
    result = run("detect", "cut.avi", "text.mp4", "--blur", "out", code=1)
    assert "cut.avi: the video breaks off" in result.stderr and "text.mp4: not a video" in result.stderr
    assert frames_with_faces(result.stdout)[:9] == list(range(9))
    assert [path.name for path in Path("out").glob("[!.]*")] == ["cut.avi.mp4"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_long_video_and_leaves_no_copy(run, portrait, stop):
    write_video("one.mjpeg", [portrait], codec="mjpeg")
    Path("long.mjpeg").write_bytes(Path("one.mjpeg").read_bytes() * 5000)
    command = [sys.executable, "-m", "vj", "detect", "long.mjpeg", "--blur", "out"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 - a background job inherits "ignore"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore) as process:
        process.stdout.readline()
        process.send_signal(stop)
        rows, errors = process.communicate()
    assert process.returncode and b"Traceback" not in errors
    assert rows.count(b"\n") < 500 and not list(Path("out").glob("[!.]*"))


def test_inputs_on_two_drives_get_a_folder_each(monkeypatch):
    monkeypatch.setattr(listing, "absolute_path", str)
    monkeypatch.setattr(addresses, "absolute_path", str)
    for module in (listing, addresses):
        monkeypatch.setattr(module, "os", SimpleNamespace(**vars(os) | {"path": ntpath, "sep": "\\"}))
    inputs = listing.Listing([], ["C:/a/1.mp4", "C:/b/1.mp4"])
    assert inputs.common_folder == "C:\\"
    inputs = listing.Listing([], ["C:/a/1.mp4", "D:/a/1.mp4"])
    names = [addresses.name_below(ntpath.normpath(path), inputs.common_folder) for path in inputs]
    assert names == ["C\\a\\1.mp4", "D\\a\\1.mp4"]
