"""Print seeded random workloads for peers.py: each rule, type and layout that a peer runs, at the sizes of real networks."""

import argparse
import random
from collections.abc import Callable

from contenders import Workload

SIDES = (7, 8, 10, 13, 14, 17, 19, 20, 28, 32, 35, 38, 40, 55, 56, 64, 75, 80, 112, 128, 150, 160, 224)
CHANNELS = (3, 16, 24, 32, 40, 48, 58, 64, 72, 88, 96, 116, 120, 128, 144, 160, 184, 192, 232, 240, 256, 288, 320, 384,
            480, 512, 576, 672, 768, 960, 1024, 1152, 1280, 2048)
WIDTHS = (64, 96, 128, 192, 256, 312, 384, 512, 768, 1000, 1024, 1536, 2048, 3072, 4096)
TOKENS = (1, 4, 8, 16, 32, 50, 77, 128, 197, 256, 384, 512, 784, 3136)
ELEMENTS = range(20_000, 1_700_000)  # of an input: from MobileNet's last layers to the first of its blocks
MOST_PRODUCTS = 250_000_000  # twice those of a 3x3 layer of ResNet


def image(rng: random.Random, dtypes: tuple[str, ...], planar: float) -> str:
    n, h, c = rng.choice((1, 1, 1, 1, 2, 4)), rng.choice(SIDES), rng.choice(CHANNELS)
    w = rng.choice((h, h, h, h * 4 // 3))
    shape = f"layout=nchw shape={n}x{c}x{h}x{w}" if rng.random() < planar else f"shape={n}x{h}x{w}x{c}"
    return f"dtype={rng.choice(dtypes)} {shape}"


def window(kernel: int, stride: int, pad: int) -> str:
    return f"kernel={kernel} stride={stride} pad={pad}"


def depthwise(rng: random.Random) -> str:
    kernel = rng.choice((3, 3, 3, 3, 5, 5, 7))
    return f"depthwise_conv {image(rng, ('f32', 'f32', 'i8'), 0.25)} {window(kernel, rng.choice((1, 1, 2)), kernel // 2)}"


def pool_max(rng: random.Random) -> str:
    tensor = image(rng, ("f32", "i8"), 0.25)
    blocked = "i8 shape" in tensor and rng.random() < 0.4
    windows = (2, 2, 0), (2, 2, 0), (3, 2, 1), (3, 2, 1), (3, 2, 0), (3, 1, 1), (3, 1, 1), (5, 1, 2), (9, 1, 4), (13, 1, 6)
    return f"pool_max {tensor}{' block=8x8x32' * blocked} {window(*rng.choice(windows))}"


def pool_avg(rng: random.Random) -> str:
    windows = (2, 2, 0), (2, 2, 0), (3, 1, 1), (3, 1, 1), (3, 2, 1), (5, 3, 0), (7, 1, 0), (4, 4, 0)
    return f"pool_avg {image(rng, ('f32', 'f32', 'i8'), 0.25)} {window(*rng.choice(windows))}"


def adaptive(rng: random.Random) -> str:
    rule = rng.choice(("adaptive_pool_avg", "adaptive_pool_avg", "adaptive_pool_max"))
    out = rng.choice((1, 1, 1, 2, 3, 6, 7))
    # No peer has adaptive windows of bytes.
    return f"{rule} {image(rng, ('f32', 'f32', 'i8') if out == 1 else ('f32',), 0.3)} out={out}"


def reduction(rng: random.Random) -> str:
    rule, side, channels = rng.choice(("reduce_sum", "reduce_mean")), rng.choice(SIDES), rng.choice(CHANNELS)
    n, tokens, width = rng.choice((1, 2, 8, 32)), rng.choice(TOKENS[1:]), rng.choice(WIDTHS)
    return rule + rng.choice((f" shape={tokens}x{width} axes=0", f" shape={tokens}x{width} axes=1",
                              f" shape={n}x{tokens}x{width} axes=1", f" shape={n}x{tokens}x{width} axes=0,1,2",
                              f" shape={n}x{channels}x{side}x{side} axes=0,2,3", f" shape={n}x{side}x{side}x{channels} axes=0,1,2"))


def conv(rng: random.Random) -> str:
    kernel = rng.choice((1, 1, 1, 3, 3, 3, 5, 7))
    return (f"nn:conv {image(rng, ('f32', 'f32', 'f32', 'i8'), 0.1)} filters={rng.choice(CHANNELS[1:])} "
            f"{window(kernel, rng.choice((1, 1, 1, 2)), kernel // 2)}")


def matmul(rng: random.Random) -> str:
    dtype = rng.choice(("f32", "f32", "f32", "i8"))
    return f"nn:matmul dtype={dtype} shape={rng.choice(TOKENS)}x{rng.choice(WIDTHS)} n={rng.choice(WIDTHS)}"


def transformer(rng: random.Random) -> str:
    rule = rng.choice(("nn:softmax", "nn:layer_norm", "nn:rms_norm", "nn:attention", "nn:attention"))
    tokens, keys, heads = rng.choice(TOKENS), rng.choice(TOKENS[2:]), rng.choice((3, 4, 6, 8, 12, 16))
    if rule == "nn:attention":
        shape = f"{rng.choice((1, 1, 2))}x{rng.choice((1, keys, keys, tokens))}x{keys}x{heads * rng.choice((32, 64, 64, 128))}"
        return f"{rule} shape={shape} heads={heads}"
    return f"{rule} shape=1x{tokens * heads}x{keys}" if rule == "nn:softmax" else f"{rule} shape=1x{tokens}x{rng.choice(WIDTHS)}"


KINDS = depthwise, pool_max, conv, reduction, pool_avg, depthwise, adaptive, matmul, pool_max, conv, transformer


def is_real(line: str) -> bool:
    w = Workload.parse(line)
    if w.products > MOST_PRODUCTS:
        return False
    tensors = w.in_bytes // w.item_bytes, w.out_bytes // w.item_bytes
    return max(tensors) < ELEMENTS.stop and (w.is_dense or tensors[0] in ELEMENTS)


def draw(kind: Callable[[random.Random], str], rng: random.Random) -> str:
    while not is_real(line := kind(rng)):
        pass
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    lines: dict[str, None] = {}
    while len(lines) < args.count:
        lines[draw(KINDS[len(lines) % len(KINDS)], rng)] = None
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
