"""`kerntune compare MODEL.onnx`"""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from builder import Builder, small_network
from sessions import kerntune, noise, rows

QUICK = "--budget", "100ms"
# ONNX Runtime 1.22 as far as a program sees it before it gives up.
OLD_RUNTIME = """
static const void *api(unsigned version) { static const void *table[3]; return version <= 22 ? table : 0; }
static const char *version(void) { return "1.22.1"; }
static const void *base[] = {api, version};
const void *OrtGetApiBase(void) { return base; }
"""


@pytest.fixture
def model():
    onnx.save(small_network(declared_shape=["n", 8, 12, 12]), "model.onnx")
    return "model.onnx"


def test_the_json_is_that_of_compare_with_the_error(model):
    [row] = rows("compare", model, "--dim", "n=2", "--threads", 2)
    assert row["workload"] == model and row["verdict"] in ("faster", "slower", "same", "unclear")
    assert row["diff_low"] <= row["diff_percent"] <= row["diff_high"]
    assert row["diff_percent"] == pytest.approx(100 * (row["after_us"] / row["before_us"] - 1), abs=0.1)
    assert 0 < row["error"] < 1e-4 and row["nodes_taken"] == 12


def test_it_says_what_is_untuned_until_it_is_tuned(model):
    ran = kerntune("compare", model, "--dim", "n=1..3", *QUICK)
    assert re.search(r"ONNX Runtime +with kerntune .* error\nmodel.onnx n=1 .*\nmodel.onnx n=3 ", ran.stdout)
    assert "kerntune tune model.onnx" in ran.stderr and not Path("kerntune.ron").exists()
    kerntune("tune", model, "--dim", "n=1..3", "--trials", 2, "--db", "none")
    assert "kerntune tune" not in kerntune("compare", model, "--dim", "n=2", *QUICK, "--db", "none").stderr


def test_an_error_past_the_tolerance_fails(model):
    ran = kerntune("compare", model, "--dim", "n=1", *QUICK, "--tolerance", "1e-12", status=1)
    assert re.search("the output `t.*` has an error of .*, and --tolerance is 1e-12", ran.stderr) and model in ran.stdout
    kerntune("compare", model, "--dim", "n=1", *QUICK, "--tolerance", "1e-12", "--atol", "1e-3")


def test_inputs_read_alike_however_numpy_saved_them(model):
    x = noise(3, 8, 12, 12)
    np.savez("plain.npz", t0=x, label=np.array("cat"))
    np.savez_compressed("compressed.npz", t0=x)
    np.savez("unnamed.npz", x)
    np.savez("turned.npz", t0=np.asfortranarray(x).astype(">f4"))
    np.save("alone.npy", x)
    errors = {rows("compare", model, "--input", file, *QUICK)[0]["error"] for file in Path().glob("*.np?")}
    np.savez("other.npz", t0=noise(3, 8, 12, 12, seed=1))
    assert len(errors) == 1 and rows("compare", model, "--input", "other.npz", *QUICK)[0]["error"] not in errors


def test_made_token_ids_are_in_their_table():
    b = Builder()
    ids, kinds, mask = (b.input(np.zeros((1, 9), np.int64), ["batch", "tokens"]) for _ in range(3))
    words = b.node("Gather", b.normal(50, 16), b.node("Cast", ids, to=onnx.TensorProto.INT32))
    x = b.node("Add", words, b.node("Gather", b.normal(1, 16), kinds))
    x = b.node("Div", x, b.node("Unsqueeze", b.node("Cast", mask, to=onnx.TensorProto.FLOAT), [2]))
    onnx.save(b.model(b.conv(b.conv(b.node("Transpose", x, perm=[0, 2, 1]), 32), 32)), "text.onnx")
    [row] = rows("compare", "text.onnx", "--dim", "batch=2", "--dim", "tokens=128", *QUICK)
    assert 0 < row["error"] < 1e-4


def test_both_pages_show_where_the_time_goes(model):
    named = onnx.load(model)
    named.graph.node[0].name = "<b>stem</b>"
    onnx.save(named, model)
    kerntune("tune", model, "--dim", "n=1", "--trials", 2, "--log", "run.log")
    kerntune("report", "run.log", "--output", "tuned.html")
    kerntune("compare", model, "--dim", "n=1", *QUICK, "--output", "run.html")
    for page in "tuned.html", "run.html":
        text = Path(page).read_text()
        assert "Where the time goes" in text and "nn:conv 3x3" in text
        assert sum(map(float, re.findall(r'style="flex:([\d.]+)"', text))) == pytest.approx(1000, abs=1)
    assert "&lt;b&gt;stem" in text and "<b>stem" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx", "model.onnx: its shapes are symbolic; give --dim n=N, or --input"),
        ("model.onnx --dim n=2000000000", "the input `t0` needs .* of memory"),
        ("model.onnx --dim n=1 --db absent.ron", "no database at absent.ron"),
        ("model.onnx --dim n=1 --cache cold", "--cache, .* don't apply"),
        ("model.onnx --dim n=1 --output model.onnx", "an input of this command"),
        ("model.onnx --input absent.npz", "absent.npz: No such file"),
        ("model.onnx --input cut.npz", "cut.npz: it is cut, or not a .npz file"),
        ("model.onnx --input flipped.npz", "flipped.npz: `t0`: .*checksum"),
        ("model.onnx --input name.npz", "name.npz: it has no array for the input `t0`; it has `image`"),
        ("model.onnx --input type.npz", "type.npz: `t0`: it holds float64, and the model needs float32"),
        ("model.onnx --input shape.npz", r"its shape is \[8, 12, 12\], and the model needs \[n, 8, 12, 12\]"),
        ("absent.onnx", "absent.onnx: No such file"),
        ("cut.onnx", "cut.onnx.* truncated"),
        ("a.ron b.ron --input name.npz", "--input and --output are for `compare MODEL.onnx`"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(model, arguments, message):
    x = noise(1, 8, 12, 12)
    for name, arrays in {"name": {"image": x}, "type": {"t0": x.astype(float)}, "shape": {"t0": x[0]}, "good": {"t0": x}}.items():
        np.savez(name, **arrays)
    good = Path("good.npz").read_bytes()
    Path("cut.npz").write_bytes(good[:2000])
    Path("flipped.npz").write_bytes(good[:2000] + bytes([good[2000] ^ 1]) + good[2001:])
    Path("cut.onnx").write_bytes(Path(model).read_bytes()[:2000])
    assert re.search(message, kerntune("compare", *arguments.split(), status=2).stderr)


def test_a_missing_or_old_runtime_is_named(model):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "old.so", "-xc", "-"], input=OLD_RUNTIME, text=True, check=True)
    for library, message in ("./absent.so", "ORT_DYLIB_PATH: ./absent.so"), ("./old.so", "1.22.1 is too old"):
        assert message in kerntune("compare", model, status=2, ORT_DYLIB_PATH=library).stderr
