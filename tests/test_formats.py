import json
import re

import cv2
import numpy as np
import pytest
import reference
from PIL import Image

import vj
from vj.formats.annotations import read_labels
from vj.formats.config_yaml import load_config, named_configs
from vj.formats.images import read_image
from vj.formats.outputs.atomic import atomic_write
from vj.formats.vec import read_vec, write_vec
from vj.model.model import Model


@pytest.mark.parametrize("kind", reference.KINDS)
def test_model_round_trip(kind, rng, tmp_path):
    model = Model(reference.random_cascade(rng, kind), training={"note": 'has "presets":{ and {"learners":[ in it'})
    vj.save_model(model, tmp_path / "m.json")
    assert vj.load_model(tmp_path / "m.json") == model


def first_learner(document):
    return document["model"]["cascade"]["stages"][0]["learners"][0]


@pytest.mark.parametrize(
    ("kind", "damage", "message"),
    [
        ("table", lambda d: d.update(version=99), "needs a newer vj"),
        ("table", lambda d: d.update(format="other"), "not a vj model"),
        ("table", lambda d: d["model"]["cascade"].update(stages=[]), "no stages"),
        ("table", lambda d: d["model"]["cascade"].update(window=[9999, 9]), "sides must be"),
        ("table", lambda d: d["model"]["cascade"].update(min_deviation=None), "need a min_deviation"),
        ("table", lambda d: first_learner(d).update(values=[]), "needs 2 to"),
        ("table", lambda d: first_learner(d).update(scale=1e99), "out of range"),
        ("table", lambda d: first_learner(d)["feature"]["rectangles"][0].__setitem__(0, 12), "outside the 12x9 window"),
        ("tree", lambda d: first_learner(d)["nodes"][0].update(left=7), "does not have"),
        ("lbp", lambda d: first_learner(d)["nodes"][0].update(subset=[1]), "eight 32-bit"),
        ("lbp", lambda d: first_learner(d)["nodes"][0]["feature"].update(cell=[0, 0, 5, 1]), "outside"),
    ],
)
def test_damaged_models_are_refused(kind, damage, message, rng, tmp_path):
    path = tmp_path / "m.json"
    vj.save_model(Model(reference.random_cascade(rng, kind)), path)
    document = json.loads(path.read_text())
    damage(document)
    path.write_text(json.dumps(document))
    with pytest.raises(vj.VjError, match=rf"m\.json: .*{message}"):
        vj.load_model(path)


@pytest.mark.parametrize("window", [(24, 24), (40, 16), (16, 40), (19, 19)])
def test_vec_shape_is_found_and_wrong_count_forgiven(window, astronaut, tmp_path):
    samples = np.array([cv2.resize(astronaut[y : y + 90, y : y + 90, 1], window) for y in range(0, 400, 20)])
    write_vec(tmp_path / "a.vec", samples)
    (tmp_path / "a.vec").write_bytes((1000).to_bytes(4, "little") + (tmp_path / "a.vec").read_bytes()[4:])
    assert np.array_equal(read_vec(tmp_path / "a.vec"), samples)
    (tmp_path / "a.vec").write_bytes((tmp_path / "a.vec").read_bytes()[:-9])
    with pytest.raises(vj.VjError, match="cut short, after 19"):
        read_vec(tmp_path / "a.vec")


@pytest.mark.parametrize("form", ["RGB.png", "P.gif", "RGBA.png", "LA.png", "CMYK.jpg", "16.png", "12.tif", "exif.JPG"])
def test_image_forms_give_the_same_picture(form, astronaut, tmp_path):
    grey, path = np.ascontiguousarray(astronaut[:200, :300, 1]), tmp_path / f"bïld {form}"
    mode, image, exif = form.split(".")[0], Image.fromarray(grey), Image.Exif()
    if mode == "exif":
        exif[0x0112] = 6
        image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=98)
    elif mode.isdigit():
        Image.fromarray(grey.astype(np.uint16) << (int(mode) - 8)).save(path)
    else:
        image.convert(mode).save(path, quality=98)
    assert np.abs(read_image(path).astype(int) - grey).mean() < 1
    assert read_image(path, colour=True).shape == (200, 300, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "pgm", "bmp", "webp"])
def test_truncated_image_is_reported(suffix, astronaut, tmp_path):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(astronaut[..., 1]).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(vj.VjError, match=rf"a\.{suffix}: "):
        read_image(path)


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,width,height\nsub/a b.png,1.5,2,30,40\n",
        "\ufeffImage;X;Y;Width;Height\r\n\r\nsub\\a b.png;1,5;2;30;40\r\n;;;;\r\nTotal;1,5;2;30;40",
        "My labels\n\nimage\tx\ty\tw\th\tnote\n SUB/A B.PNG \t1.5\t2\t30\t40\tfine\n",
        'filename,width,height,xmin,ymin,xmax,ymax\r"sub/a b.png",640,480,1.5,2,31.5,42\r',
        "# Exported today\nMy labels\nsub/a b.png,1.5,2,31.5,42,dog\n,,,,,\nTotal,1.5,2,31.5,42,\n",
        "# my list\r\nsub\\a b.png  1  1.5 2 30 40\r\n\r\n",
        "C:\\Users\\me\\a b.png 1 1.5 2 30 40",
    ],
)
def test_annotations_as_people_save_them(text, tmp_path):
    (tmp_path / "sub").mkdir()
    Image.new("L", (640, 480)).save(tmp_path / "sub" / "a b.png")
    (tmp_path / "list.txt").write_bytes(text.encode())
    [picture] = read_labels(tmp_path / "list.txt").pictures
    assert (picture.path, [mark.box for mark in picture.annotations]) == (
        tmp_path / "sub" / "a b.png",
        [(1.5, 2, 30, 40)],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"image,x,y,width,height\n\na.png,1,2,wide,4\n", ":3: width 'wide' is not a number"),
        (b"image,x,y,width,height\na.png,1,2,nan,4\n", ":2: width 'nan'"),
        (b'image,x,y,width,height\na.png,"1,234",2,3,4\n', ":2: x '1,234' could be thousands"),
        (b"image,x,y,width,height\na.png,1,2,-3,4\n", ":2: a box cannot be -3x4"),
        (b"a.png 1 1 2 3 4\nb.png 2 1 2 3 4\n", ":2: a count of 2 needs 8"),
        (b"a\n2\n5 4 0 9 9 1\n", ":1: expected a count"),
        ("image,x,y,width,height".encode("utf-16"), ":1: this is not UTF-8"),
        (b"", ":1: the file is empty"),
        (b"my notes", ":1: not an annotation format"),
        (b"a.png,1,2,30,40,dog\nb.png,n/a,2,30,40,dog\n", ":2: xmin 'n/a' is not a number"),
        (b"dog,1,2,30,40,a.png,640,480\n", ":1: add a header"),
        (b"dog;1;2;30;40;a.png\n", ":1: add a header"),
        (b"a.png,640,480,dog,1,2,30,40\n", ":1: add a header"),
        (b"7\ta.png\t1\t2\t30\t40\n", ":1: add a header"),
        (b"image,x,y,width\na.png,0,2,3\n", ":1: a column is missing"),
    ],
)
def test_bad_annotations_name_their_line(content, message, tmp_path):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(vj.VjError, match=re.escape(f"list.txt{message}")):
        read_labels(tmp_path / "list.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan:\n  scale_facter: 1.1", ":2: unknown key 'scale_facter'; did you mean 'scale_factor'?"),
        ("step: 2", ":1: unknown key 'step'; it belongs under 'scan'"),
        ("scan:\n  step: 1\n  scale_factor: 1", ":3: scan.scale_factor: Expected `float` >= 1.001"),
        ("scan:\n  step: 1\n  step: 2", ":3: 'step' is given twice"),
        ("scan: [", ":1: not valid YAML"),
    ],
)
def test_bad_configs_name_their_line(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(vj.VjError, match=re.escape(f"c.yaml{message}")):
        load_config(tmp_path / "c.yaml")


def test_config_as_people_type_it(tmp_path):
    (tmp_path / "c.yaml").write_bytes(
        b"\xef\xbb\xbfScan:\r\n  Scale-Factor: 1.1\r\n  threshold: None\r\njitter: {mirror: no}\r\n"
    )
    config = load_config(tmp_path / "c.yaml")
    assert (config.scan.scale_factor, config.scan.threshold, config.jitter.mirror) == (1.1, "none", False)


@pytest.mark.parametrize("name", named_configs())
def test_named_configs_load(name):
    assert load_config(name) != load_config(None)


def test_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(vj.VjError, match=r"a\.txt: No space"), atomic_write(tmp_path / "a.txt") as file:
        file.write("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]
