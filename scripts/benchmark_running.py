"""Start-up times, and what a second thread gains."""

import compileall
import functools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bench
import cv2
import numpy as np

import vj
from vj.batch.listing import Listing
from vj.batch.runner import FileEnd, Job, run
from vj.formats.images import read_image


def command(*words: object, **environment: str) -> None:
    program = Path(sys.executable).with_name("vj-detect")
    subprocess.run(
        [program, "--model", "face", *map(str, words)],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        check=True,
    )


def over_decoding(label: str, paths: list, *flags: str) -> None:
    """Processor times of whole processes."""

    def clock() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    bare = [sys.executable, "-c", "import cv2, sys\nfor path in sys.argv[1:]: cv2.imread(path)", *paths]
    repeats = 5 if len(paths) == 1 else 1
    ours, _ = bench.best_of(repeats, lambda: command(*paths, "--jobs", 1, *flags), clock)
    for blas_threads in (os.cpu_count(), 1):  # NumPy's import starts one for each core, unless it is told not to.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": str(blas_threads)}
        theirs, _ = bench.best_of(repeats, functools.partial(subprocess.run, bare, env=environment), clock)
        print(f"{label}: {ours:.2f} s, {ours / theirs:.2f} times a cv2 program that only decodes ({blas_threads=})")


def threads(label: str, job) -> None:
    (one, first), (two, second) = (bench.best_of(3, lambda n=jobs: job(n), time.perf_counter) for jobs in (1, 2))
    print(f"{label}: {one:.2f} s on one thread, {one / two:.2f} times as fast on two; identical: {first == second}")


def scores_of(results) -> list:
    return [result.found.scores.tolist() for result in results if not isinstance(result, FileEnd)]


def main() -> None:
    compileall.compile_dir(Path(vj.__file__).parent, quiet=1)  # As an installer does.
    paths = list(Listing([bench.parser(__doc__).parse_args().data / "test" / "fddb-dev"]))
    with tempfile.TemporaryDirectory() as cache:
        for label, repeats, words in (
            ("--help", 5, "--help"),
            ("first run", 1, paths[0]),
            ("one photograph", 5, paths[0]),
        ):
            seconds, _ = bench.best_of(repeats, lambda w=words: command(w, NUMBA_CACHE_DIR=cache), time.perf_counter)
            print(f"{label}: {seconds:.2f} s")
    over_decoding("one photograph", paths[:1])
    with tempfile.TemporaryDirectory() as folder:
        for number, path in enumerate(paths[:60]):
            cv2.imwrite(f"{folder}/{number}.jpg", cv2.resize(cv2.imread(path), (4000, 3000)))
        over_decoding("60 photographs of 12 megapixels", list(Listing([folder])), "--min-size", "200")
    detector = vj.Detector("face")
    threads(f"{len(paths)} files", lambda jobs: scores_of(run(Job(detector), paths, jobs)))
    tiles = [np.resize(read_image(path)[:250, :250], (250, 250)) for path in paths[:384]]
    large = np.block([tiles[row : row + 24] for row in range(0, 384, 24)])
    threads("one 24-megapixel image", lambda jobs: detector.with_jobs(jobs).detect(large).scores.tolist())


if __name__ == "__main__":
    main()
