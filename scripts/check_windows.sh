#!/usr/bin/env bash
# Follow the tutorial and run the tests with Python for Windows, on Linux. It needs Wine (Debian's wine64) and micromamba.
#
#   scripts/check_windows.sh                     both
#   scripts/check_windows.sh tutorial
#   scripts/check_windows.sh tests [ARGUMENT...]  the arguments go to pytest
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
build="$checkout/build/windows"
wine="${WINE:-$(PATH="$PATH:/usr/lib/wine" command -v wine64 wine | head -1 || true)}"
if [ -z "$wine" ] || ! command -v micromamba > /dev/null; then
    echo "This check needs wine64 and micromamba." >&2
    exit 1
fi

export WINEPREFIX="$build/prefix"
export WINEPATH="Z:$build/python/Library/bin"
export OPENSSL_CONF=NUL  # The tests make certificates, and this openssl comes without a config.
export WINEDEBUG=-all
# Take Microsoft's C library, which comes with Python, and open no dialog about .NET, a browser or a crash.
export WINEDLLOVERRIDES="ucrtbase=native,builtin;mscoree,mshtml,winedbg.exe="
unset PYTHONPATH

install_python() {
    mkdir -p "$build"
    micromamba create --yes --quiet --prefix "$build/python" --platform win-64 --channel conda-forge python=3.12
    rm -f "$build/python/DLLs/_wmi.pyd"  # It crashes Wine 8, and `platform` does without it.
    cat > "$build/python/Lib/site-packages/sitecustomize.py" << 'END'
import _winapi, functools, time
del _winapi.CopyFile2  # Wine 8 lacks it, and `shutil` does without.
# Windows' clocks tick 64 times a second. With Wine's finer ones, Dask waits for ever to see the same time twice.
for name in ("time", "monotonic"):
    setattr(time, name, functools.partial(lambda clock: clock() * 64 // 1 / 64, getattr(time, name)))
END
    "$wine" winecfg -v win10
    touch "$build/ready"
}

install_vj() {
    rm -rf "$build/wheel"
    python3 -m pip wheel --quiet --no-deps --wheel-dir "$build/wheel" "$checkout"
    local wheels=("$build"/wheel/*.whl)
    # pytest needs colorama only on Windows, and this pip believes that it is on Linux.
    python3 -m pip install --quiet --upgrade --no-compile --no-warn-conflicts --only-binary :all: \
        --platform win_amd64 --python-version 3.12 --target "$build/python/Lib/site-packages" "${wheels[0]}[test]" colorama
}

# Wine cannot always pass on a standard stream that is a file, so the program gets pipes.
python() { : | "$wine" "$build/python/python.exe" "$@" 2>&1 | cat; }
vj() { python -m vj "$@"; }
vj-prep() { vj prep "$@"; }
vj-train() { vj train "$@" --minutes 0.5; }
vj-eval() { vj eval "$@"; }
vj-detect() { vj detect "$@"; }

follow_tutorial() (
    rm -rf "$build/tutorial"
    mkdir -p "$build/tutorial/first/more"
    cd "$build/tutorial"
    cp -r "$checkout/scripts" .
    mapfile -t commands < <(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$checkout/docs/tutorial.md")
    for command in "${commands[@]}"; do
        echo "> $command"
        # The reader brings new pictures of their own for the last step.
        [[ $command != "vj-detect more"* ]] || cp test/*.jpg more
        eval "$command"
    done
    test -s found.csv
    test -s report/index.html
    test -z "$(find . -name '*.partial')"
    echo "The tutorial works on Windows."
)

run_tests() (
    cd "$checkout"
    python -m pytest -q "$@"
)

[ -e "$build/ready" ] || install_python
install_vj
case "${1:-both}" in
    tutorial) follow_tutorial ;;
    tests) run_tests "${@:2}" ;;
    both) follow_tutorial; run_tests ;;
    *) echo "Expected 'tutorial' or 'tests', not '$1'." >&2; exit 2 ;;
esac
