"""A model just past each stated limit of a rule or of the provider still gives ONNX Runtime's results, or is refused."""

import pytest
from builder import Builder
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from sessions import assert_close, ours

TERMS = 131_072


def long_product(b, shaped):
    return b.node("MatMul", shaped(2, TERMS + 1), b.normal(TERMS + 1, 2))


def long_convolution(b, shaped):
    return b.conv(shaped(1, TERMS // 9 + 1, 3, 3), 2)


def attention(b, shaped, keys, head):
    q, k, v = shaped(1, 2, 3, head), shaped(1, 2, head, keys), shaped(1, 2, keys, head)
    return b.node("MatMul", b.node("Softmax", b.node("Mul", b.node("MatMul", q, k), head**-0.5), axis=-1), v)


def many_keys(b, shaped):
    return attention(b, shaped, TERMS + 1, 2)


def long_head(b, shaped):
    return attention(b, shaped, 5, 1025)


def far_dilation(b, shaped):
    return b.conv(shaped(1, 2, 65_540), 2, 2, group=2, dilations=[65_537], pads=[0, 0])


def four_spatial_axes(b, shaped):
    return b.conv(shaped(1, 2, 3, 3, 3, 3), 4)


def nine_axes(b, shaped):
    return b.node("ReduceSum", shaped(*[2] * 9), [0, 2, 4, 6, 8])


def thirty_three_axes(b, shaped):
    return b.node("Add", b.node("Relu", shaped(*[1] * 31, 2, 3)), 1.0)


CASES = [long_product, long_convolution, many_keys, long_head, far_dilation, four_spatial_axes, nine_axes, thirty_three_axes]
# Only a run shows that a symbolic extent is past these.
REFUSALS = {many_keys: "the limit is 131072 keys", long_head: "heads of at most 1024"}


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("symbolic", [False, True], ids=["fixed", "symbolic"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_model_past_a_limit_is_right_or_refused(case, symbolic):
    b = Builder()

    def shaped(*shape):
        return b.input(b.normal(*shape), [f"extent{extent}" if symbolic and extent > 2 else extent for extent in shape])

    output = case(b, shaped)
    session = ours(b.model(output))
    if symbolic and case in REFUSALS:
        with pytest.raises(Fail, match=REFUSALS[case]):
            session.run(None, b.feed())
    else:
        assert_close(session.run(None, b.feed()), [b.values[output]], tolerance=1e-3)
