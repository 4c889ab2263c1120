"""The provider's options, and the database behind them."""

import re
from pathlib import Path

import onnx
import pytest
from builder import Builder, small_network
from sessions import assert_close, noise, ours, rows, session

FEED = {"t0": noise(1, 8, 12, 12)}


@pytest.fixture
def model():
    onnx.save(small_network(), "model.onnx")
    return "model.onnx"


def tune(*arguments):
    return rows("tune", *arguments, "--trials", 2)


def check(model, feed=FEED, **options):
    assert_close(ours(model, **options).run(None, feed), session(model).run(None, feed))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"db": "absent.ron"}, "no database at absent.ron"),
        ({"db": "model.onnx"}, "model.onnx"),
        ({"db": "notes.txt"}, "notes.txt.* not a kerntune database"),
        ({"db": "."}, "not a regular file"),
        ({"thread": 2}, "no option `thread`; the options are db, threads"),
        ({"threads": "many"}, "`threads` is `many`"),
        ({"threads": -1}, "`threads` is `-1`"),
        ({"strict": "perhaps"}, "`strict` is `perhaps`; write 1 or 0"),
        ({"misses": "absent/misses.txt"}, "cannot write the misses to absent/misses.txt"),
        ({"strict": 1}, "nn:conv .* no tuned schedule"),
    ],
)
def test_a_bad_option_is_an_error_when_the_session_is_made(model, options, message):
    Path("notes.txt").write_text("buy milk\n")
    with pytest.raises(Exception, match=f"kerntune: .*{message}"):
        session(model, options)
    assert Path("notes.txt").read_text() == "buy milk\n"


def test_a_newer_database_is_an_error(model):
    tune("pool_max shape=1x4x4x4 kernel=2")
    database = Path("kerntune.ron")
    header, rest = database.read_text().split("\n", 1)
    database.write_text(re.sub(r"format:\d+", "format:99", header) + "\n" + rest)
    with pytest.raises(Exception, match="kerntune: .*kerntune.ron.*newer"):
        ours(model)


def test_the_database_is_the_commands_unless_it_is_named(model, monkeypatch):
    tune(model)
    check(model, strict=1)
    with pytest.raises(Exception, match="no tuned schedule"):
        ours(model, strict=1, db="none")
    Path("kerntune.ron").rename("other.ron")
    check(model, strict=1, db="other.ron")
    monkeypatch.setenv("KERNTUNE_DB", "other.ron")
    check(model, strict=1)


def test_the_misses_are_what_a_strict_session_lacks():
    model, feed = small_network(declared_shape=["n", 8, "h", "w"]), {"t0": noise(2, 8, 9, 7)}
    tested = ours(model, misses="misses.txt")
    for _ in range(3):
        tested.run(None, feed)
    lines = Path("misses.txt").read_text().splitlines()
    assert len(lines) == len(set(lines)) >= 6
    with pytest.raises(Exception, match="no tuned schedule"):
        ours(model, strict=1).run(None, feed)
    tune("misses.txt")
    check(model, feed, strict=1, misses="later.txt")
    assert Path("later.txt").read_text() == ""


def test_records_of_other_threads_serve_a_session(model):
    tune(model, "--threads", 2)
    for threads in 1, 2, 5:
        check(model, threads=threads)
    # The option may also be wrong about the session's threads.
    assert_close(session(model, {"threads": 8}, threads=1).run(None, FEED), session(model).run(None, FEED))


def test_a_stale_record_gets_the_default(model):
    tune(model)
    database = Path("kerntune.ron")
    database.write_text(re.sub(r"rule_version:\d+", "rule_version:999", database.read_text()))
    assert {row["match"] for row in rows("lookup", model)} == {"default"}
    found, default = ours(model).run(None, FEED), ours(model, db="none").run(None, FEED)
    assert_close(found, default, tolerance=0)


def test_without_winograd_a_large_value_spoils_no_neighbour():
    b = Builder()
    image = b.normal(1, 64, 28, 28)
    image[0, :, 13, 13] = 1e7
    y = b.conv(b.input(image), 64)
    model, far = b.model(y), abs(b.values[y]) < 10
    onnx.save(model, "model.onnx")
    for _ in "untuned", "tuned":
        [found] = ours(model, winograd=0, misses="misses.txt").run(None, b.feed())
        assert_close([found[far]], [b.values[y][far]])
        tune("model.onnx")
    assert "winograd=false" in Path("misses.txt").read_text()
