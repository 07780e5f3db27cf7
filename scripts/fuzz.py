"""Fuzz the parsers with atheris: `fuzz.py SECONDS [KIND...]`. Any error but a VjError is a fault.

Models that load are run, with bounds checks on. Inputs that break something are saved in build/fuzz.
"""

import os
import random
import re
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import atheris

# numba cannot compile instrumented code, and atheris excludes modules only by their full names.
_KERNELS = [f"vj.kernels.{path.stem}" for path in Path(__file__).parents[1].glob("vj/kernels/*.py")]

with atheris.instrument_imports(include=["vj"], exclude=_KERNELS):
    import readers

    import vj.expression.point_finder
    import vj.expression.point_training
    import vj.expression.sequences
    import vj.expression.unit_model
    import vj.formats.model_files
    import vj.formats.opencv_xml
    import vj.training.checkpoint

_NUMBER = re.compile(rb"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_ODD_NUMBERS = b"0 1 -1 2 3 8 12 13 255 256 257 65536 2147483648 -2147483649 1e19 1e30 1e39 1e-40 0.001 1.5 nan".split()


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Changing one number keeps a file well formed, and so reaches the checks behind the parser."""
    rng, numbers = random.Random(seed), list(_NUMBER.finditer(data))
    if not numbers or rng.random() < 0.5:
        return atheris.Mutate(data, most)
    number = rng.choice(numbers)
    return (data[: number.start()] + rng.choice(_ODD_NUMBERS) + data[number.end() :])[:most]


def main() -> None:
    seconds, kinds = sys.argv[1], sys.argv[2:] or list(readers.KINDS)
    scratch, found, seen = Path(tempfile.mkdtemp()), Path("build/fuzz"), set()
    readers.furnish(scratch)
    shutil.rmtree(found, ignore_errors=True)
    (found / "corpus").mkdir(parents=True)
    for number, kind in enumerate(kinds):
        for name in readers.KINDS[kind][1]:
            readers.read(kind, data := readers.sample(name), scratch)
            (found / "corpus" / f"{kind}-{Path(name).name}").write_bytes(bytes([128 + number]) + data)

    def attempt(data: bytes) -> None:
        """The first byte chooses the parser."""
        kind = kinds[(data[0] - 128) % len(kinds)] if data else kinds[0]
        try:
            readers.read(kind, data[1:], scratch)
        except vj.VjError:
            pass
        except Exception as error:
            if (place := traceback.extract_tb(error.__traceback__)[-1][:2]) not in seen:
                seen.add(place)
                (found / f"fault-{len(seen)}-{kind}").write_bytes(data[1:])
                print(f"FAULT {len(seen)} in {kind}:", *traceback.format_exception(error)[-3:], flush=True)

    longest = max(file.stat().st_size for file in (found / "corpus").iterdir())
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=30",
        f"-max_len={max(2 * longest, 30_000)}",
        f"-artifact_prefix={found}/",
    ]
    atheris.Setup([sys.argv[0], *flags, str(found / "corpus")], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
