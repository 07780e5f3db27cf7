"""Live sources, on pipes and on servers that these tests start on loopback, and tracking."""

import base64
import contextlib
import csv
import hashlib
import http.server
import io
import itertools
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import scenes
from platforms import IS_WINDOWS

import vj
from vj.batch.live import stopped_by_signals
from vj.formats.video import connections, live, web
from vj.formats.video.addresses import without_secrets

MODEL = ["--model", Path(__file__).with_name("fixtures") / "model-1.json", "--min-size", "30", "--max-size", "50"]
DETECT = [sys.executable, "-m", "vj", "detect", *MODEL]
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs named pipes and signals")


def frame(number):
    image = np.full((80, 160), 128, np.uint8)
    scenes.add_sign(image, (10 + number % 100, 20, 40, 40), np.random.default_rng(0))
    return np.dstack([image] * 3)


def y4m(count):
    planes = (cv2.cvtColor(frame(number), cv2.COLOR_BGR2YUV_I420).tobytes() for number in range(count))
    return b"YUV4MPEG2 W160 H80 F10:1 Ip A1:1 C420\n" + b"".join(b"FRAME\n" + pixels for pixels in planes)


def jpeg(number):
    return cv2.imencode(".jpg", frame(number))[1].tobytes()


def encoded(numbers, kind="mpegts", rate=10, **options):
    file = io.BytesIO()
    with av.open(file, "w", kind, options) as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "g": "5"}, width=160, height=80)
        for number in numbers:
            picture = av.VideoFrame.from_ndarray(frame(number), "bgr24")
            picture.pts = number
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return file.getvalue()


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def frames_in(text):
    return sorted({int(row["frame"]) for row in rows(text)})


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that calls `answer(handler, number of the request)`, and gives its host and port."""
    monkeypatch.setattr(web, "RETRY_DELAYS", (0.01, 0.01))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(answer, tls=None):
        requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.headers)
                with contextlib.suppress(ConnectionError):
                    answer(self, len(requests))

            def log_message(self, *_):
                pass

        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            servers[-1].socket = tls.wrap_socket(servers[-1].socket, server_side=True)
        threading.Thread(target=servers[-1].serve_forever, args=[0.01], daemon=True).start()
        return f"127.0.0.1:{servers[-1].server_port}", requests

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def site(files, with_length=True):
    """Answers by path: bytes are sent, a function gives them, and text is an address to redirect to."""

    def answer(handler, _):
        body = files.get(handler.path)
        body = body() if callable(body) else body
        if body is None:
            return handler.send_error(404)
        handler.send_response(302 if isinstance(body, str) else 200)
        if isinstance(body, str):
            handler.send_header("Location", body)
            body = b""
        if with_length:
            handler.send_header("Content-Length", len(body))
        handler.end_headers()
        handler.wfile.write(body)

    return answer


def playlist(*lines, ended=True):
    lines = [line if line.startswith("#") else f"#EXTINF:1,\n{line}" for line in lines]
    return "\r\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:1", *lines, "#EXT-X-ENDLIST" * ended]).encode()


def master(*variants):
    lines = (f"#EXT-X-STREAM-INF:BANDWIDTH={rate}\n{address}\n" for rate, address in enumerate(variants, 1))
    return f"#EXTM3U\n{''.join(lines)}".encode()


def send_mjpeg(handler, numbers, pause=0.02):
    handler.send_response(200)
    handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    handler.end_headers()
    for number in numbers:
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg(number))}\r\n\r\n"
        handler.wfile.write(head.encode() + jpeg(number) + b"\r\n")
        time.sleep(pause)


@needs_posix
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


@needs_posix
@pytest.mark.parametrize("names", [["SIGINT"], ["SIGHUP", "SIGHUP"]])
def test_rows_come_while_the_pipe_is_open_and_a_signal_leaves_whole_outputs(tmp_path, names):
    command = [*DETECT, "pipe:", "-o", "found.csv", "--counts", "counts.csv", "--blur", "blurred"]
    found = tmp_path / "found.csv"
    restore = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731 - the tests may run under nohup
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, preexec_fn=restore) as process:
        process.stdin.write(y4m(8))
        process.stdin.flush()
        deadline = time.monotonic() + 120
        while not (found.exists() and 7 in frames_in(found.read_text())) and time.monotonic() < deadline:
            time.sleep(0.05)
        for name in names:
            process.send_signal(getattr(signal, name))
            time.sleep(0.005)
        assert process.wait(30) == 0
    assert frames_in(found.read_text()) == frames_in((tmp_path / "counts.csv").read_text()) == list(range(8))
    with av.open(str(tmp_path / "blurred" / "pipe.mp4")) as video:
        assert len(list(video.decode())) == 8
    assert not list(tmp_path.rglob("*.partial"))


@needs_posix
def test_a_closed_terminal_leaves_a_whole_recording(tmp_path):
    window, terminal = os.openpty()

    def take_the_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.login_tty(terminal)

    os.mkfifo(tmp_path / "feed")
    command = [*DETECT, "feed", "--counts", "counts.csv", "--draw", "drawn"]
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=take_the_terminal) as process:
        os.close(terminal)
        with open(tmp_path / "feed", "wb", buffering=0) as pipe:
            pipe.write(y4m(8))
            shown = b""
            while b",7,0.7" not in shown:
                shown += os.read(window, 4096)
            os.close(window)
            assert process.wait(30) == 0
    assert frames_in((tmp_path / "counts.csv").read_text()) == list(range(8))
    with av.open(str(tmp_path / "drawn" / "feed.mp4")) as video:
        assert len(list(video.decode())) == 8


@needs_posix
def test_sighup_stays_ignored_under_nohup():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stopped_by_signals([live.LiveSource("pipe:")]):
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, usual)


@needs_posix
def test_each_picture_of_a_bare_mjpeg_pipe_comes_before_the_next_is_sent(tmp_path):
    thumbnail = cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1].tobytes()
    exif = b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    os.mkfifo(tmp_path / "feed")
    was_seen = threading.Semaphore(0)
    in_time = []

    def camera():
        with open(tmp_path / "feed", "wb", buffering=0) as pipe:
            for number in range(3):
                pipe.write(jpeg(number)[:2] + exif + jpeg(number)[2:])
                in_time.append(was_seen.acquire(timeout=5))

    threading.Thread(target=camera, daemon=True).start()
    shapes = [shown.pixels.shape for _, shown in live.LiveSource(str(tmp_path / "feed")) if not was_seen.release()]
    assert shapes == [(80, 160, 3)] * 3 and in_time == [True] * 3


def test_a_second_live_source_is_refused_but_recordings_are_read_in_turn(run, serve):
    host, requests = serve(site({"/a.ts": encoded(range(3)), "/b.ts": encoded(range(3))}))
    assert "one live source" in run("detect", f"http://{host}/1", f"http://{host}/2", *MODEL, code=2).output
    assert not requests
    assert len(rows(run("detect", f"http://{host}/a.ts", f"http://{host}/b.ts", *MODEL).stdout)) == 6
    waiting = live.LiveSource(f"http://{host}/b.ts")
    waiting.stop()
    with pytest.raises(vj.VjError, match="never read"):
        list(waiting)


def test_a_password_reaches_the_server_and_nothing_else(run, serve):
    def answer(handler, _):
        if "Authorization" in handler.headers:
            return send_mjpeg(handler, range(6))
        handler.send_response(401)
        handler.send_header("WWW-Authenticate", 'Basic realm="camera"')
        handler.end_headers()

    host, requests = serve(answer)
    result = run("detect", f"http://me:sesame@{host}/video?token=a@sesame", *MODEL, "-o", "a.csv", "--crop", "crops")
    assert requests[-1]["Authorization"] == "Basic " + base64.b64encode(b"me:sesame").decode()
    assert {row["image"] for row in rows(Path("a.csv").read_text())} == {f"http://{host}/video"}
    assert max(frames_in(Path("a.csv").read_text())) == 5  # The same frames again are not a new stream.
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not any(b"sesame" in bytes(path) + path.read_bytes() for path in files) and "sesame" not in result.output


def test_a_camera_that_asks_for_a_digest_is_never_sent_the_password(run, serve):
    def md5(*words):
        return hashlib.md5(":".join(words).encode()).hexdigest()

    def answer(handler, _):
        if md5(md5("me", "camera", "a/b@c"), "1", md5("GET", "/?x=1")) in handler.headers.get("Authorization", ""):
            return send_mjpeg(handler, [0])
        handler.send_response(401)
        handler.send_header("WWW-Authenticate", 'Digest realm="camera", nonce="1"')
        handler.end_headers()

    host, requests = serve(answer)
    assert frames_in(run("detect", f"http://me:a%2Fb@c@{host}/?x=1", *MODEL).stdout) == [0]
    assert [request.get("Authorization", "")[:6] for request in requests] == ["", "Digest"]


def test_failures_name_no_password_and_keep_an_earlier_output(run, serve):
    host, _ = serve(lambda handler, _: handler.send_error(404))
    Path("a.csv").write_bytes(b"image,x,y,width,height,score\n")
    missing = run("detect", f"http://me:sesame@{host}/", *MODEL, "-o", "a.csv", code=1)
    unknown = run("detect", f"ftp://me:sesame@{host}/", *MODEL, code=2)
    assert "404" in missing.output and "sesame" not in missing.output + unknown.output
    for mistyped in (f"http:/me:sesame@{host}/", f" http://me:sesame@{host}/", f"me:sesame@{host}/"):
        assert "sesame" not in run("detect", mistyped, *MODEL, code=1).output
    assert "sesame" not in run("detect", "-", *MODEL, input=f'"http://me:sesame@{host}/"\n', code=1).output
    assert Path("a.csv").read_text() == "image,x,y,width,height,score\n"


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://me:p@ss@cam/1", "rtsp://cam/1"),
        ("rtsp://cam/1?mail=me@example.com&pwd=x", "rtsp://cam/1"),
        ("http://me:pw@127.0.0.1:81/1?token=a@b", "http://127.0.0.1:81/1"),
        ("rtsp://cam/user=me&password=x", "rtsp://cam/user="),
        ("rtsp://me:s@e/c?r#et@cam/1", "rtsp://..."),
    ],
)
def test_names_of_addresses(address, name):
    assert without_secrets(address) == without_secrets(name) == name


@pytest.mark.parametrize("host", ["cam", "cam.example:81", "127.0.0.1:81"])
@pytest.mark.parametrize("form", ["me:{0}@{1}/a", "{1}/a?key={0}", "me:{0}@{1}/a?key={0}", "{1}/pwd={0}", "{1}#{0}"])
def test_no_part_of_a_secret_is_named_whatever_it_holds(form, host):
    for marks in itertools.product(["", *"@/?#:=&;\\ \n[%"], repeat=3):
        secret = "7{}Z{}7{}Z".format(*marks)
        name = without_secrets("rtsp://" + form.format(secret, host)).replace(host, "")
        assert "7" not in name and "Z" not in name, secret


@pytest.mark.parametrize(
    "part",
    [
        b"Content-Type: image/jpeg\r\nContent-Length: SIZE\r\n\r\nJPEG\r\n--frame\r\n",
        b"frame\ncontent-type:image/jpg\n\nJPEG",
        b"\r\n\r\n--other\r\nX-Timestamp: 1\r\nContent-Length: 9\r\n\r\nJPEG\0\0\0",
    ],
)
def test_mjpeg_is_read_however_a_camera_frames_it(serve, part):
    def answer(handler, _):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=frame\r\n")
        handler.wfile.write(b"Transfer-Encoding: chunked\r\n\r\n")
        for number in range(5):
            data = part.replace(b"SIZE", b"%d" % len(jpeg(number))).replace(b"JPEG", jpeg(number))
            for start in range(0, len(data), 37):
                handler.wfile.write(b"%x\r\n%b\r\n" % (len(data[start : start + 37]), data[start : start + 37]))
            time.sleep(0.02)

    seen = dict(live.LiveSource(f"http://{serve(answer)[0]}/"))
    assert max(seen) == 4
    assert all(np.abs(shown.pixels.astype(int) - frame(number)).mean() < 1 for number, shown in seen.items())


@pytest.mark.parametrize("kind", ["mpegts", "matroska", "mp4"])
def test_a_recording_without_a_length_drops_nothing(serve, monkeypatch, kind):
    monkeypatch.setattr(connections, "_HTTP_PATIENCE", 0.05)
    host, _ = serve(site({"/a": encoded(range(40), kind, rate=100)}, with_length=False))
    source = live.LiveSource(f"http://{host}/a")
    assert [number for number, _ in source if not time.sleep(0.02)] == list(range(40)) and not source.notes()


def test_a_live_stream_without_a_length_drops_what_is_late(serve, monkeypatch):
    monkeypatch.setattr(connections, "_HTTP_PATIENCE", 0.05)
    parts = [encoded(range(start, start + 5), rate=50) for start in range(0, 125, 5)]

    def answer(handler, _):
        handler.send_response(200)
        handler.end_headers()
        for part in parts:
            handler.wfile.write(part)
            time.sleep(0.1)

    source = live.LiveSource(f"http://{serve(answer)[0]}/")
    assert [number for number, _ in source if not time.sleep(0.1)][-1] == 124 and source.dropped > 50


def test_live_hls_is_followed_through_a_pause_and_a_restart(run, serve, monkeypatch):
    monkeypatch.setattr(web, "SECONDS_OF_SILENCE", 0.9)  # Shorter than the pause.
    first = playlist("#EXT-X-MEDIA-SEQUENCE:70", "0.ts", "1.ts", ended=False)
    second = playlist("#EXT-X-MEDIA-SEQUENCE:71", "1.ts", "2.ts", ended=False)
    versions = iter([first, first, None, first, second, playlist("3.ts")])
    files = {f"/cdn/{n}.ts": encoded(range(10 * n, 10 * n + 10)) for n in range(4)}
    files |= {"/": "/cdn/all", "/cdn/all": master("poor", "good"), "/cdn/good": lambda: next(versions)}
    result = run("detect", f"http://{serve(site(files))[0]}/", *MODEL)
    assert [float(row["time"]) for row in rows(result.stdout)] == [n / 10 for n in range(40)] and not result.stderr


def test_a_missing_segment_is_an_error_that_follows_the_others(run, serve):
    files = {"/": playlist("0.ts", "1.ts", "2.ts"), "/0.ts": encoded(range(5)), "/2.ts": encoded(range(10, 15))}
    result = run("detect", f"http://{serve(site(files))[0]}/", *MODEL, code=1)
    assert len(rows(result.stdout)) == 10 and "a segment is missing: the server answers 404" in result.stderr


@pytest.mark.parametrize(
    "options", [{"hls_enc": "1"}, {"hls_segment_type": "fmp4", "hls_flags": "single_file"}], ids=["AES", "MP4"]
)
def test_hls_as_ffmpeg_writes_it(run, serve, options):
    with av.open("a.m3u8", "w", options={"hls_time": "0.5", "hls_list_size": "0"} | options) as container:
        stream = container.add_stream("libx264", 10, {"g": "5"}, width=160, height=80)
        for number in range(15):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame(number), "bgr24")))
        container.mux(stream.encode(None))
    host, _ = serve(site({f"/{path}": path.read_bytes() for path in Path().iterdir()}))
    assert frames_in(run("detect", f"http://{host}/a.m3u8", *MODEL).stdout) == list(range(15))


def test_a_playlist_cannot_lead_to_a_file(run, serve):
    Path("a.ts").write_bytes(encoded(range(5)))
    host, _ = serve(site({"/": playlist(Path("a.ts").resolve().as_uri())}))
    assert not rows(run("detect", f"http://{host}/", *MODEL, code=1).stdout)


@pytest.fixture
def certificates(tmp_path, monkeypatch):
    """Servers' contexts for 127.0.0.1: a good one, one that is not trusted, and a trusted one for another name."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    contexts = {}
    for name, subject in {"good": "IP:127.0.0.1", "unknown": "IP:127.0.0.1", "misnamed": "DNS:other.invalid"}.items():
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
        command += f"-addext subjectAltName={subject} -keyout {name}.key -out {name}.crt"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
        contexts[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        contexts[name].load_cert_chain(tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
    trusted = "".join((tmp_path / f"{name}.crt").read_text() for name in ("good", "misnamed"))
    (tmp_path / "trusted.pem").write_text(trusted)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    return contexts


@pytest.mark.parametrize("certificate", ["good", "unknown", "misnamed"])
def test_every_certificate_that_a_stream_leads_to_is_checked(run, serve, certificates, certificate):
    files = {"/a.ts": encoded(range(5)), "/list": playlist("a.ts"), "/key": bytes(16), "/empty": b""}
    other, requests = serve(site(files), certificates[certificate])
    leads = {
        "/segment": playlist(f"https://{other}/a.ts"),
        "/nested": master(f"https://{other}/list"),
        "/redirect": f"https://{other}/a.ts",
        "/redirected-segment": playlist("redirect"),
        "/header": playlist(f'#EXT-X-MAP:URI="https://{other}/empty"', "a.ts"),
        "/locked": playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="https://{other}/key"', "a.ts"),
    }
    host, _ = serve(site(files | leads), certificates["good"])
    for path in leads:
        works = certificate == "good" and path != "/locked"  # That segment is not really encrypted.
        result = run("detect", f"https://{host}{path}", *MODEL, code=0 if works else 1)
        assert len(rows(result.stdout)) == 5 * works and ("certificate" in result.stderr) == (certificate != "good")
    assert bool(requests) == (certificate == "good")


@pytest.mark.parametrize("certificate", ["good", "unknown", "misnamed"])
def test_rtsps_speaks_only_to_a_trusted_server(run, certificates, certificate):
    if IS_WINDOWS and certificate != "good":
        pytest.xfail("FFmpeg leaves this check to Windows, and under Wine it accepts any certificate")
    heard = []

    def listen():
        with contextlib.suppress(OSError), certificates[certificate].wrap_socket(server.accept()[0], True) as link:
            heard.append(link.recv(7))

    with socket.create_server(("127.0.0.1", 0)) as server:
        (thread := threading.Thread(target=listen, daemon=True)).start()
        run("detect", f"rtsps://127.0.0.1:{server.getsockname()[1]}/", *MODEL, code=1)
        thread.join(5)
    assert (b"OPTIONS" in heard) == (certificate == "good")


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

    openers = []
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: openers.append(threading.current_thread()) or Camera())
    monkeypatch.setattr(web, "RETRY_DELAYS", (0.01,))
    result = run("detect", "camera:0", *MODEL, "-o", "found.csv", "--counts", "counts.csv", code=1)
    assert "gives no frames" in result.output
    assert openers[0] is threading.current_thread()  # macOS needs that.
    assert frames_in(Path("found.csv").read_text())[-1] == frames_in(Path("counts.csv").read_text())[-1] == 2
