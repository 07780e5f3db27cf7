"""A model as one JavaScript module: its C file, compiled to WebAssembly by Zig, inside module.mjs."""

import base64
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from vj.errors import VjError
from vj.export.c import encode_c, notice_of
from vj.model.model import Model

_MODULE = Path(__file__).with_name("module.mjs")
_FLAGS = (
    *("-target", "wasm32-wasi", "-mexec-model=reactor", "-msimd128", "-mbulk-memory", "-mnontrapping-fptoint"),
    *("-std=c99", "-O3", "-fno-math-errno", "-s", "-Wl,-z,stack-size=131072"),
    *("-Wl,--export=model_detect_above", "-Wl,--export=model_threshold", "-Wl,--export=model_workspace"),
)


def encode_module(model: Model, preset: str) -> str:
    """The module's text, which scans as that preset does."""
    if importlib.util.find_spec("ziglang") is None:
        raise VjError("a JavaScript module needs a compiler: pip install ziglang, or install vj with its 'web' extra")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(encode_c(model, preset, prefix="model"))
        command = [sys.executable, "-m", "ziglang", "cc", *_FLAGS, "model.c", "-o", "model.wasm"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise VjError(f"Zig could not compile the model: {' '.join(result.stderr.split())[:300]}")
        code = base64.b64encode(Path(folder, "model.wasm").read_bytes()).decode()
    labels = json.dumps(model.classes).replace("<", "\\u003c")  # It may be pasted into a page.
    return notice_of(model) + _MODULE.read_text().replace("BASE64_CODE", code).replace("[/* LABELS */]", labels)
