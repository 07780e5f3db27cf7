"""The C runtime and vj must give the same objects."""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import reference
import scenes
from benchmark_exports import STRICT, agree, call, rows_of, run_module, run_program
from msgspec.structs import replace

import vj
from vj.model.model import Model
from vj.model.scan_settings import ScanSettings

VERIFIED = Path(__file__).with_name("fixtures") / "model-2.json"
SANITISED = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CALLER = """
#define VJ_HEADER_ONLY
#include "one.c"
#include "2 two.c"
#include <cassert>
#include <cstdio>
#include <vector>
int main() {
    vj_detection found[4];
    const int sizes[][2] = {{1, 1}, {1, 300}, {300, 1}, {25, 25}, {97, 61}};
    for (auto [width, height] : sizes)
        for (int channels : {1, 3, 4})
            for (int capacity : {0, 4}) {
                int stride = width * channels + 3;
                std::vector<uint8_t> pixels((height - 1) * stride + width * channels);
                for (size_t i = 0; i < pixels.size(); i++) pixels[i] = uint8_t(i * i / 7);
                std::vector<uint8_t> a(one_workspace(width, height) + 1), b(model_2_two_workspace(width, height));
                int count = one_detect(pixels.data(), width, height, stride, channels, &a[1], found, capacity);
                assert(0 <= count && count <= capacity);
                count = model_2_two_detect(pixels.data(), width, height, stride, channels, &b[0], found, capacity);
                assert(0 <= count && count <= capacity);
            }
    uint8_t pixel[4] = {};
    std::vector<uint8_t> room(one_workspace(1, 1));
    std::printf("%d %d %d %d %d %d", one_detect(nullptr, 1, 1, 1, 1, &room[0], found, 4),
        one_detect(pixel, 0, 1, 1, 1, &room[0], found, 4), one_detect(pixel, 1, 1, 2, 3, &room[0], found, 4),
        one_detect(pixel, 1, 1, 2, 2, &room[0], found, 4), one_detect(pixel, 1, 1, 1, 1, nullptr, found, 4),
        one_detect(pixel, 1, 1, 1, 1, &room[0], found, -1));
}
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def streets(rng):
    pictures = [scenes.street(rng, 3)[0] for _ in range(6)]
    return [*pictures, np.ascontiguousarray(pictures[0][:101, :77]), np.ascontiguousarray(pictures[1][..., 1])]


def assert_agrees(model, preset, pictures, theirs):
    detector = vj.Detector(model, preset, jobs=1)
    ours = [rows_of(detector.detect(picture)) for picture in pictures]
    assert any(ours)
    assert [agree(*pair) for pair in zip(ours, theirs, strict=True)] == [True] * len(pictures)


def check_c(model, preset, pictures, folder, compiler="gcc"):
    vj.save_model(model, folder / "model.c", preset=preset)
    call(folder, compiler, *STRICT, "-O1", "-DVJ_MAIN", "model.c", "-lm", "-o", "program")
    assert_agrees(model, preset, pictures, run_program(folder, pictures, "./program")[1])


@pytest.mark.parametrize(
    ("compiler", "preset"),
    [pytest.param("gcc", "balanced", marks=needs("gcc")), pytest.param("clang", "thorough", marks=needs("clang"))],
)
def test_verified_model_with_any_class_names(compiler, preset, streets, tmp_path):
    model = replace(vj.load_model(VERIFIED), classes=('say "hi", */ \\n', "??/ ü", "%s\nPREFIX_"))
    check_c(model, preset, streets, tmp_path, compiler)


@needs("gcc")
@pytest.mark.parametrize("name", ["face", "face-multiview"])
def test_bundled_models(name, astronaut, tmp_path):
    check_c(vj.load_model(name), "fast", [astronaut, cv2.resize(astronaut, (211, 203))], tmp_path)


@needs("gcc")
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("channels", ScanSettings(plan="pyramid", step=1.5)),
        ("tilted", ScanSettings(plan="opencv", min_neighbors=1)),
        ("lbp", ScanSettings(plan="opencv")),
        ("tree", ScanSettings(plan="scaled")),
        ("tree", ScanSettings(plan="scaled", merge_overlap=0.9, shadow_overlap=0.2)),
        ("stump", ScanSettings(plan="pyramid", drop_stages=1, scored_stages=2)),
    ],
)
def test_every_kind_of_cascade_and_plan(kind, settings, rng, tmp_path):
    """These cascades reject so little that there are more candidates than a good one ever has."""
    cascade = reference.random_cascade(rng, kind, stage_count=4, rejected=0.6)
    pictures = [reference.noise(rng, kind, *shape) for shape in ((40, 50), (31, 67))]
    check_c(Model(cascade, {"balanced": settings}), "balanced", pictures, tmp_path)


@needs("g++")
def test_two_models_in_one_cpp_program_are_clean_under_sanitisers(run, tmp_path):
    run("convert", VERIFIED, "one.c")
    run("convert", VERIFIED.with_name("model-1.json"), "2 two.c", "--preset", "fast")
    (tmp_path / "caller.cpp").write_text(CALLER)
    call(tmp_path, "gcc", *SANITISED, "-c", "one.c", "2 two.c")
    call(tmp_path, "g++", *SANITISED, "-std=c++17", "caller.cpp", "one.o", "2 two.o", "-o", "program")
    assert call(tmp_path, "./program").split() == ["-1"] * 6


@needs("node")
def test_module_in_node(run, streets, tmp_path):
    run("convert", VERIFIED, "model.mjs")
    assert_agrees(VERIFIED, "balanced", streets, run_module(tmp_path, streets, "node")[1])


def test_a_module_without_zig_says_how_to_get_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert "pip install ziglang" in run("convert", "face", "model.mjs", code=1).output


def test_only_our_own_code_is_replaced(run):
    run("convert", VERIFIED, "model.c")
    run("convert", VERIFIED, "model.c")
    Path("main.c").write_text("int main;")
    run("convert", VERIFIED, "main.c", code=2)
    assert Path("main.c").read_text() == "int main;"
