"""The C runtime and vj must give the same objects."""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import reference
import scenes
from benchmark_exports import STRICT, as_rgb565, call, rows_of, run_module, run_program
from msgspec.structs import replace
from networks import random_network, with_network

import vj
from vj.model.model import Model
from vj.model.scan_settings import ScanSettings

pytestmark = pytest.mark.filterwarnings("ignore::vj.errors.GreyPictureWarning")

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
        for (int channels : {1, 2, 3, 4})
            for (int capacity : {0, 4}) {
                int stride = width * channels + 3;
                std::vector<uint8_t> pixels((height - 1) * stride + width * channels);
                for (size_t i = 0; i < pixels.size(); i++) pixels[i] = uint8_t(i * i / 7);
                std::vector<uint8_t> a(one_workspace(width, height) + 1), b(model_2_two_workspace(width, height));
                int count = one_detect(pixels.data(), width, height, stride, channels, &a[1], found, capacity);
                assert(0 <= count && count <= capacity);
                count = model_2_two_detect(pixels.data(), width, height, stride, channels, &b[0], found, capacity);
                assert(count == VJ_WORKSPACE_FULL || (0 <= count && count <= capacity));  // It rejects very little.
            }
    uint8_t pixel[4] = {};
    std::vector<uint8_t> room(one_workspace(1, 1));
    std::printf("%d %d %d %d %d %d", one_detect(nullptr, 1, 1, 1, 1, &room[0], found, 4),
        one_detect(pixel, 0, 1, 1, 1, &room[0], found, 4), one_detect(pixel, 1, 1, 2, 3, &room[0], found, 4),
        one_detect(pixel, 1, 1, 5, 5, &room[0], found, 4), one_detect(pixel, 1, 1, 1, 1, nullptr, found, 4),
        one_detect(pixel, 1, 1, 1, 1, &room[0], found, -1));
}
"""
REUSED_PIXELS = """
import { readFileSync } from "node:fs";
import { detect } from "./model.mjs";
const data = readFileSync("0.rgba");
const pending = detect({ data, SIZE }, { threshold: Number(process.argv[2]) });
data.fill(0);
console.log(String((await pending).length));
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
    assert theirs == ours


def check_c(model, preset, pictures, folder, compiler="gcc", *flags):
    vj.save_model(model, folder / "model.c", preset=preset)
    call(folder, compiler, *STRICT, *flags, "-O1", "-DVJ_MAIN", "model.c", "-lm", "-o", "program")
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


@needs("gcc")
@pytest.mark.parametrize("flags", [["-march=native"], ["-U__SSE2__", "-U__ARM_NEON"], SANITISED])
def test_every_kind_of_operation_in_every_form(flags, rng, streets, tmp_path):
    model = with_network(vj.load_model(VERIFIED), random_network(rng, standardises=len(flags) > 1))
    verifier = replace(model.verifier, combinations=((0, 2),))
    model = replace(model, verifier=verifier, presets={"balanced": ScanSettings(step=2, threshold="none")})
    check_c(model, "balanced", [cv2.resize(streets[0], (400, 300)), *streets[-2:]], tmp_path, "gcc", *flags)


FRAME_READER = """
#define RISING 1
#define FALLING 2
#define RED 0xF800
#define MIN(a, b) 0
#define near
#include "model.c"
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    static uint8_t frame[1 << 20];
    static vj_detection found[9999];
    int width = atoi(words[1]), height = atoi(words[2]);
    size_t bytes = model_workspace(width, height) * atoi(words[count - 1]);
    void *workspace = malloc(bytes);
    if (!fread(frame, 1, sizeof frame, fopen("frame.raw", "rb"))) return 1;
    count = model_detect_above(0.1, frame, width, height, 2 * width, VJ_RGB565, workspace, bytes, found, 9999);
    if (count == VJ_WORKSPACE_FULL) puts("full");
    for (int i = 0; i < count; i++) printf("%d,%d,%d,%d\\n", found[i].x, found[i].y, found[i].width, found[i].height);
    free(workspace);
    return 0;
}
"""


@needs("gcc")
def test_a_crowd_in_rgb565_is_found_whole_or_not_at_all(rng, tmp_path):
    """The caller also has the macros of Arduino and Windows, and its own threshold."""
    model = vj.load_model(VERIFIED)
    stages = tuple(replace(stage, threshold=-1e3) for stage in model.cascade.stages)
    model = replace(model, cascade=replace(model.cascade, stages=stages))
    vj.save_model(model, tmp_path / "model.c")
    (tmp_path / "main.c").write_text(FRAME_READER)
    call(tmp_path, "gcc", *SANITISED, "main.c", "-lm", "-o", "program")
    frame, seen = as_rgb565(scenes.street(rng, 3)[0][:240, :320])
    frame.tofile(tmp_path / "frame.raw")
    expected = vj.Detector(model, threshold=0.1).detect(seen).boxes.tolist()
    answers = [call(tmp_path, "./program", 320, 240, times).split() for times in (1, 2, 3, 16)]
    assert answers[0] == ["full"] and answers[-1] == [",".join(map(str, box)) for box in expected] != []
    assert all(answer in (answers[0], answers[-1]) for answer in answers)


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
    (tmp_path / "again.mjs").write_text(
        REUSED_PIXELS.replace("SIZE", "width: {1}, height: {0}".format(*streets[0].shape))
    )
    best, second, *_ = vj.Detector(VERIFIED).detect(streets[0]).scores
    assert call(tmp_path, "node", "again.mjs", (best + second) / 2).split() == ["1"]


def test_a_module_without_zig_says_how_to_get_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert "pip install ziglang" in run("convert", "face", "model.mjs", code=1).output


def test_only_our_own_code_is_replaced(run):
    run("convert", VERIFIED, "model.c")
    run("convert", VERIFIED, "model.c")
    Path("main.c").write_text("int main;")
    run("convert", VERIFIED, "main.c", code=2)
    assert Path("main.c").read_text() == "int main;"
