#!/usr/bin/env bash
# Install every dependency at the lowest version that pyproject.toml allows, and run tests that use each.
# Arguments replace the choice of tests: `scripts/check_lowest.sh tests` runs all of them.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-python3}" -m venv "$scratch/venv"
source "$scratch/venv/bin/activate"
pip install --quiet uv
uv pip compile --quiet pyproject.toml --extra svm --extra dask --extra web --resolution lowest-direct \
    --only-binary :all: --no-deps --no-header --no-annotate | tee "$scratch/lowest.txt"
uv pip install --quiet --constraint "$scratch/lowest.txt" --editable ".[test]"

if (($# == 0)); then
    set -- \
        tests/test_{video,live}.py `# av` \
        tests/test_pictures.py `# pillow, pillow-heif, tifffile, imagecodecs, opencv` \
        tests/test_{scanner,networks,verifier_kernels}.py `# numba, numpy` \
        tests/test_{commands,outputs,stored_files}.py `# click, filelock, msgspec, pyyaml, tabulate, tqdm` \
        tests/test_report.py `# jinja2, matplotlib` \
        tests/test_{cluster,expression,exports}.py `# distributed, scikit-learn, ziglang`
fi
NUMBA_CACHE_DIR="$scratch/kernels" pytest -q "$@"
