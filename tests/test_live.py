"""Live sources, on pipes and on servers that these tests start on loopback, and tracking."""

import base64
import csv
import http.server
import io
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import scenes

import vj
from vj.batch.tallies import TrackCountsWriter
from vj.detection.tracking import LONGEST_GAP, Tracker
from vj.formats.detections.records import Contents, FrameResult
from vj.formats.video import live
from vj.formats.video.addresses import without_secrets

MODEL = ["--model", Path(__file__).with_name("fixtures") / "model-1.json", "--min-size", "30", "--max-size", "50"]
DETECT = [sys.executable, "-m", "vj", "detect", *MODEL]


def frame(number):
    image = np.full((80, 160), 128, np.uint8)
    scenes.add_sign(image, (10 + number % 100, 20, 40, 40), np.random.default_rng(0))
    return np.dstack([image] * 3)


def y4m(count):
    planes = (cv2.cvtColor(frame(number), cv2.COLOR_BGR2YUV_I420).tobytes() for number in range(count))
    return b"YUV4MPEG2 W160 H80 F10:1 Ip A1:1 C420\n" + b"".join(b"FRAME\n" + pixels for pixels in planes)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def frames_in(text):
    return sorted({int(row["frame"]) for row in rows(text)})


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that calls `answer(handler, number of the request)`, and gives its host and port."""
    monkeypatch.setattr(live, "RETRY_DELAYS", (0.01, 0.01))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(answer):
        requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.headers)
                answer(self, len(requests))

            def log_message(self, *_):
                pass

        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01], daemon=True).start()
        return f"127.0.0.1:{servers[-1].server_port}", requests

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def send_mjpeg(handler, numbers, pause=0.02):
    handler.send_response(200)
    handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    handler.end_headers()
    for number in numbers:
        jpeg = cv2.imencode(".jpg", frame(number))[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        handler.wfile.write(head.encode() + jpeg + b"\r\n")
        time.sleep(pause)


def test_a_named_pipe_drops_nothing_and_has_times(run):
    os.mkfifo("feed")
    threading.Thread(target=Path("feed").write_bytes, args=[y4m(40)], daemon=True).start()
    run("detect", "feed", *MODEL, "-o", "found.csv", "--track", "--counts", "counts.csv", "--draw", "drawn")
    found = rows(Path("found.csv").read_text())
    assert [(row["frame"], row["time"], row["track"]) for row in found] == [
        (str(n), str(n / 10), "1") for n in range(40)
    ]
    assert Path("counts.csv").read_text() == "image,model-1\nfeed,1\n"
    with av.open("drawn/feed.mp4") as video:
        assert video.streams.video[0].frames == 40


def test_rows_come_while_the_pipe_is_open_and_ctrl_c_leaves_whole_outputs(tmp_path):
    command = [*DETECT, "pipe:", "-o", "found.csv", "--counts", "counts.csv", "--blur", "blurred"]
    found = tmp_path / "found.csv"
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        process.stdin.write(y4m(8))
        process.stdin.flush()
        deadline = time.monotonic() + 120
        while not (found.exists() and 7 in frames_in(found.read_text())) and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert frames_in(found.read_text()) == frames_in((tmp_path / "counts.csv").read_text()) == list(range(8))
    with av.open(str(tmp_path / "blurred" / "pipe.mp4")) as video:
        assert len(list(video.decode())) == 8
    assert not list(tmp_path.rglob("*.partial"))


def test_a_password_reaches_the_server_and_nothing_else(run, serve):
    def answer(handler, _):
        if "Authorization" in handler.headers:
            return send_mjpeg(handler, range(6))
        handler.send_response(401)
        handler.send_header("WWW-Authenticate", 'Basic realm="camera"')
        handler.end_headers()

    host, requests = serve(answer)
    result = run("detect", f"http://me:sesame@{host}/video?token=sesame", *MODEL, "-o", "a.csv", "--crop", "crops")
    assert requests[-1]["Authorization"] == "Basic " + base64.b64encode(b"me:sesame").decode()
    assert {row["image"] for row in rows(Path("a.csv").read_text())} == {f"http://{host}/video"}
    assert max(frames_in(Path("a.csv").read_text())) == 5  # The same frames again are not a new stream.
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not any(b"sesame" in bytes(path) + path.read_bytes() for path in files) and "sesame" not in result.output


def test_failures_name_no_password_and_keep_an_earlier_output(run, serve):
    host, _ = serve(lambda handler, _: handler.send_error(404))
    Path("a.csv").write_text("image,x,y,width,height,score\n")
    missing = run("detect", f"http://me:sesame@{host}/", *MODEL, "-o", "a.csv", code=1)
    unknown = run("detect", f"ftp://me:sesame@{host}/", *MODEL, code=2)
    assert "404" in missing.output and "sesame" not in missing.output + unknown.output
    assert Path("a.csv").read_text() == "image,x,y,width,height,score\n"


@pytest.mark.parametrize("address", ["rtsp://me:s@e/c?r#et@cam/1", "rtsp://cam/1?pwd=secret", "rtsp://cam/1"])
def test_names_of_addresses(address):
    assert without_secrets(address) == "rtsp://cam/1"
    assert without_secrets("rtsp://cam/user=me&password=secret&channel=1") == "rtsp://cam/user=&password=&channel="


def test_a_stream_is_taken_up_again_a_bounded_number_of_times(run, serve):
    host, requests = serve(lambda handler, number: send_mjpeg(handler, range(10 * number, 10 * number + 4)))
    result = run("detect", f"http://{host}/", *MODEL)
    times = [float(row["time"]) for row in rows(result.stdout)]
    assert len(requests) == 3 and "taken up again 2 time" in result.stderr
    assert max(frames_in(result.stdout)) == 11 and times == sorted(times)


def test_a_slow_reader_of_a_stream_gets_the_latest_frames(serve):
    host, _ = serve(lambda handler, _: send_mjpeg(handler, range(60), pause=0.002))
    source = live.LiveSource(f"http://{host}/")
    numbers = [number for number, _ in source if not time.sleep(0.05)]
    assert numbers[-1] == 59 and len(numbers) + source.dropped == 60 and source.dropped > 0
    assert f"dropped {source.dropped} frame" in source.notes()[0]


def test_a_recording_on_a_server_drops_nothing(serve, tmp_path):
    from vj.formats.video.writing import writing_video

    with writing_video(tmp_path / "a.mp4", "a.mp4") as append:
        for number in range(20):
            append(frame(number), None)

    def answer(handler, _):
        handler.send_response(200)
        handler.send_header("Content-Length", (tmp_path / "a.mp4").stat().st_size)
        handler.end_headers()
        handler.wfile.write((tmp_path / "a.mp4").read_bytes())

    host, _ = serve(answer)
    detector = vj.Detector(MODEL[1], min_size=30, max_size=50)
    for source in (f"http://{host}/a.mp4", tmp_path / "a.mp4"):
        seen = [scanned for scanned in detector.stream(source, track=True) if not time.sleep(0.01)]
        assert [(scanned.number, scanned.time, scanned.found.tracks[0]) for scanned in seen] == [
            (n, n / 25, 1) for n in range(20)
        ]
        assert seen[0].pixels.shape == (80, 160, 3)


def test_a_camera_that_fails_keeps_its_rows(run, monkeypatch):
    class Camera:
        frames = iter(range(3))

        def isOpened(self):
            return True

        def read(self):
            time.sleep(0.05)
            number = next(self.frames, None)
            return number is not None, None if number is None else frame(number)

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", lambda _: Camera())
    monkeypatch.setattr(live, "RETRY_DELAYS", (0.01,))
    result = run("detect", "camera:0", *MODEL, "-o", "found.csv", "--counts", "counts.csv", code=1)
    assert "gives no frames" in result.output
    assert frames_in(Path("found.csv").read_text())[-1] == frames_in(Path("counts.csv").read_text())[-1] == 2


def follow(tracker, number, *boxes, labels=None):
    return tracker.follow(vj.Detections.of(boxes, [1] * len(boxes), labels=labels), number, (1000, 1000))


def test_objects_keep_their_numbers_through_gaps_and_a_crossing():
    tracker = Tracker()
    for number in range(60):
        boxes = [(10 + 8 * number, 100, 40, 40), (490 - 8 * number, 110, 40, 40)]
        seen = boxes[:1] if 10 <= number < 18 else boxes
        assert follow(tracker, number, *seen).tracks.tolist() == [1, 2][: len(seen)]
    for number in range(60, 61 + LONGEST_GAP):
        follow(tracker, number)
    assert follow(tracker, 99, boxes[0]).tracks.tolist() == [3]


def test_boxes_are_steadied_and_a_class_does_not_flicker(rng):
    tracker = Tracker()
    shaky = np.array([100, 100, 80, 80]) + rng.integers(-4, 5, (200, 4))
    followed = [follow(tracker, n, box, labels=["cat" if n % 9 == 8 else "dog"]) for n, box in enumerate(shaky)]
    steady = np.vstack([found.boxes for found in followed])
    assert np.abs(np.diff(steady, axis=0)).mean() < 0.7 * np.abs(np.diff(shaky, axis=0)).mean()
    assert {(found.tracks[0], found.labels[0]) for found in followed} == {(1, "dog")}


def test_counting_forgets_objects_that_have_gone_and_passes_over_flickers():
    tracker = Tracker()
    table = io.StringIO()
    writer = TrackCountsWriter(table, Contents(["thing"], [()]))
    sizes = []
    tracemalloc.start()
    for number in range(2000):
        lasting = (number // 5 % 20 * 50, 0, 10, 10)
        flicker = (number % 40 * 25, 500, 5, 5)
        writer.write(FrameResult("a", number, (1000, 1000), follow(tracker, number, lasting, flicker)))
        if number in (500, 1999):
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    writer.finish()
    assert table.getvalue() == "image,thing\na,400\n" and sizes[1] < sizes[0] + 50_000
