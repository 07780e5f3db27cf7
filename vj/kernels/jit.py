"""How kernels are compiled and cached."""

import contextlib
import gc
import hashlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import config, serialize, types
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import typeof_impl

GUARDED = bool(getattr(config, "BOUNDSCHECK", False))


def _fingerprint() -> str:
    digest = hashlib.sha256(b"guarded" if GUARDED else b"")
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


_FINGERPRINT = _fingerprint()

# Kernels never allocate, so numba's reference counting, which costs more than a weak learner, is left out.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _CheckedCode(CompileResultCacheImpl):
    """Machine code with a changed byte would still load, and then crash. zlib keeps a checksum."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)), level=0)

    def rebuild(self, context: Any, stored: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(stored)))


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so one that is damaged, full or locked means compiling again."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The public method would first load all of numba's library, which only compiling needs: 0.4 s.
            return self._load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, result)


class _UnbuiltLibrary(JITCodeLibrary):
    """Numba would optimise each part and make machine code of it, and then do both again in each of its callers."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # There is no machine code to tell of its Python objects.

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _UnbuiltLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


def _part(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(pipeline_class=_PartCompiler, no_cpython_wrapper=True, **_OPTIONS, **options)(function)


class _Kernel(CPUDispatcher):
    """Python calls its machine code. Other kernels see it as a part."""

    as_part: Any

    def compile(self, signature: Any) -> Any:
        """Compiling makes millions of objects, which Python would otherwise search again and again for cycles."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()


typeof_impl.register(_Kernel)(lambda compiled, _context: types.Dispatcher(compiled.as_part))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point on first use, and keep the machine code between processes."""
    # Numba names a cache entry after the function and watches only its own file, not those of its callees.
    function.__qualname__ += f"_{_FINGERPRINT}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    compiled.__class__ = _Kernel
    compiled.as_part = _part(function)
    with contextlib.suppress(RuntimeError):  # No writable cache folder: compile in every process.
        compiled._cache = _ForgivingCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel, which only other kernels call."""
    return _part(function, forceinline=True)


def pasted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part as if it stood in its one caller. That spares copying its arguments."""
    return numba.njit(inline="always", **_OPTIONS)(function)
