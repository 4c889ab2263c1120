"""Random graphs against plain ONNX Runtime. $KERNTUNE_SEEDS, such as 1000:5000, picks other seeds."""

import os
import re
from pathlib import Path

import onnx
import pytest
from random_graphs import REFUSALS, RandomGraph
from random_transformers import RandomTransformer
from sessions import assert_close, kerntune, operators, ours, rows, session

SEEDS = range(*map(int, os.environ.get("KERNTUNE_SEEDS", "0:600").split(":")))


def check(graph, tested):
    expected = [graph.values[name] for name in graph.outputs]
    # A second run finds what the first has left in the buffers.
    for _ in range(2):
        assert_close(tested.run(None, graph.feed()), expected, tolerance=3e-4, least_scale=1.0)


def survives_optimisation(graph, model):
    """ONNX Runtime's own simplifications break a few graphs, with or without the provider."""
    try:
        check(graph, session(model))
    except (AssertionError, *REFUSALS):
        return False
    return True


def other_feed(graph):
    extents = {"n": graph.pick(1, 2, 5)} | {name: graph.between(1, 12) for name in "dhw"}
    shapes = {info.name: info.type.tensor_type.shape.dim for info in graph.inputs}
    return {name: graph.normal(*[axis.dim_value or extents[axis.dim_param] for axis in shape]) for name, shape in shapes.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_agrees(seed, monkeypatch):
    check_at_each_shape(RandomGraph(seed, symbolic=seed % 3 == 0, large=seed % 5 == 0), monkeypatch)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_random_transformer_agrees(seed, monkeypatch):
    check_at_each_shape(RandomTransformer(seed, symbolic=seed % 2 == 0), monkeypatch)


def check_at_each_shape(graph, monkeypatch):
    model = graph.model(*graph.outputs)
    onnx.save(model, "model.onnx")
    if graph.chance(0.75):
        monkeypatch.setenv("KERNTUNE_CLAIM", "all")
    tested = ours(model, optimise=graph.chance(0.5) and survives_optimisation(graph, model), threads=graph.pick(1, 1, 2, 3))
    check(graph, tested)
    if graph.symbolic:
        plain = session(model, optimise=False)
        for feed in other_feed(graph), other_feed(graph):
            try:
                expected = plain.run(None, feed)
            except REFUSALS:
                continue
            assert_close(tested.run(None, feed), expected, tolerance=3e-4, least_scale=1.0)
        check(graph, tested)


def draw_schedules(graph, threads):
    """Gives each record any schedule of its space, as a tuner picks only a few."""

    def drawn(record):
        if record[1].startswith("nn:chain"):
            knobs = {"rows": graph.pick(1, 2, 3, 4, 7, 8, 16, "all")}
        else:
            [knobs] = rows("space", record[1], "--sample", 1, "--seed", graph.between(0, 999), "--threads", threads)
        schedule = " ".join(f"{knob}={str(value).lower()}" for knob, value in knobs.items())
        return f'(workload:"{record[1]}",schedule:"{schedule}"'

    database = Path("kerntune.ron")
    database.write_text(re.sub(r'\(workload:"(.*?)",schedule:".*?"', drawn, database.read_text()))


@pytest.mark.parametrize("seed", SEEDS[::30])
def test_a_tuned_random_graph_lacks_no_record_and_agrees_under_any_schedules(seed):
    graph = RandomGraph(seed + 10**6, symbolic=False, large=seed % 60 < 30)
    graph.outputs = [*graph.outputs, graph.add_inverted_residual(graph.pool[0])]
    onnx.save(graph.model(*graph.outputs), "model.onnx")
    threads = graph.pick(1, 2)
    kerntune("tune", "model.onnx", "--trials", 1, "--threads", threads)
    for _ in range(3):
        tested = ours("model.onnx", threads=threads, strict=1)
        assert "Conv" in operators(tested, taken=True)
        check(graph, tested)
        draw_schedules(graph, threads)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_file_lists_each_layer_that_a_session_asks_for(seed):
    """ONNX Runtime simplifies a graph before the provider sees it, and `tune` must foresee that."""
    graph = RandomGraph(seed + 2 * 10**6, symbolic=False)
    graph.outputs = [*graph.outputs, graph.add_inverted_residual(graph.pool[0])]
    onnx.save(graph.model(*graph.outputs), "model.onnx")
    if not survives_optimisation(graph, "model.onnx"):
        pytest.skip("plain ONNX Runtime fails on it")
    ours("model.onnx", misses="misses.txt").run(None, graph.feed())
    asked, listed = (re.sub("clamp=\\S+", "clamp", text) for text in (Path("misses.txt").read_text(), kerntune("workloads", "model.onnx").stdout))
    # It may also move a transpose past a reduction, which `tune` doesn't foresee.
    assert {line for line in asked.splitlines() if not line.startswith("reduce")} <= {line.partition(" #")[0].strip() for line in listed.splitlines()}
