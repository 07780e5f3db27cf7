#!/usr/bin/env bash
# Run the kernels' tests on aarch64, as on a Raspberry Pi. It needs qemu-user and micromamba, and takes 20 minutes.
# Arguments replace the choice of tests.
set -euo pipefail
cd "$(dirname "$0")/.."
home="${ARM_HOME:-$PWD/build/arm}"

if [ ! -d "$home/python" ]; then
    CONDA_OVERRIDE_GLIBC=2.28 micromamba create -y -q -p "$home/python" --platform linux-aarch64 -c conda-forge \
        python=3.12 "sysroot_linux-aarch64>=2.28"
    python3 -m pip install --quiet --no-compile --target "$home/python/lib/python3.12/site-packages" \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
        --python-version 3.12 --only-binary :all: . pytest
fi
# One test starts another Python, which an emulated process cannot do.
(($#)) || set -- tests/test_{networks,verifier_kernels,scanner}.py -k "not other_compilation"
NUMBA_CACHE_DIR="$home/kernels" qemu-aarch64 -cpu cortex-a72 -L "$home/python/aarch64-conda-linux-gnu/sysroot" \
    "$home/python/bin/python3.12" -m pytest -q -p no:cacheprovider "$@"
