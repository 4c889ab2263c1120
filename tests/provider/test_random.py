"""Random graphs against plain ONNX Runtime. $KERNTUNE_SEEDS, such as 1000:5000, picks other seeds."""

import os

import onnx
import pytest
from random_graphs import REFUSALS, RandomGraph
from sessions import assert_close, kerntune, operators, ours, session

SEEDS = range(*map(int, os.environ.get("KERNTUNE_SEEDS", "0:600").split(":")))


def check(graph, tested):
    expected = [graph.values[name] for name in graph.outputs]
    # A second run finds what the first has left in the buffers.
    for _ in range(2):
        assert_close(tested.run(None, graph.feed()), expected, tolerance=3e-4, least_scale=1.0)


def other_feed(graph):
    extents = {"n": graph.pick(1, 2, 5)} | {name: graph.between(1, 12) for name in "dhw"}
    shapes = {info.name: info.type.tensor_type.shape.dim for info in graph.inputs}
    return {name: graph.normal(*[axis.dim_value or extents[axis.dim_param] for axis in shape]) for name, shape in shapes.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_agrees(seed, monkeypatch):
    graph = RandomGraph(seed, symbolic=seed % 3 == 0)
    model = graph.model(*graph.outputs)
    onnx.save(model, "model.onnx")
    if graph.chance(0.75):
        monkeypatch.setenv("KERNTUNE_CLAIM", "all")
    tested = ours(model, optimise=graph.chance(0.5), threads=graph.pick(1, 1, 2, 3))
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


@pytest.mark.parametrize("seed", SEEDS[1::30])
def test_a_tuned_random_graph_agrees_and_lacks_no_record(seed):
    graph = RandomGraph(seed, symbolic=False)
    last = graph.add_inverted_residual(graph.add_inverted_residual(graph.pool[-1]))
    graph.outputs = [*graph.outputs, last]
    onnx.save(graph.model(*graph.outputs), "model.onnx")
    threads = graph.pick(1, 2)
    kerntune("tune", "model.onnx", "--trials", 2, "--threads", threads)
    tested = ours("model.onnx", threads=threads, strict=1)
    assert "Conv" in operators(tested, taken=True)
    check(graph, tested)
