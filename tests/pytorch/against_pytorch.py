"""Hold `kerntune run` against PyTorch on seeded random workloads, each under a random schedule."""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

FLOATS = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
BYTES = {"i8": torch.int8, "u8": torch.uint8}
HALF_ULP = {"f32": 2.0**-24, "f16": 2.0**-11, "bf16": 2.0**-8}
CHANNELS = [1, 3, 8, 16, 20, 33, 64, 70]
ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "sigmoid": torch.sigmoid,
    "hard_sigmoid": F.hardsigmoid,
    "hard_swish": F.hardswish,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
}


@dataclass
class Case:
    line: str
    tensors: dict[str, torch.Tensor]  # by the flag that passes each
    expected: torch.Tensor  # in float64
    magnitude: torch.Tensor = field(default_factory=lambda: torch.zeros(()))  # of the terms that were summed
    rounded_to: str = ""


def values(dtype: str, *shape: int) -> torch.Tensor:
    if dtype in FLOATS:
        return torch.randn(shape).to(FLOATS[dtype])
    info = torch.iinfo(BYTES[dtype])
    return torch.randint(info.min, info.max + 1, shape, dtype=BYTES[dtype])


def text(numbers: list[int] | torch.Size, separator: str = "x") -> str:
    return separator.join(map(str, numbers))


def some(rng: random.Random, rank: int, choices: list[int]) -> list[int]:
    return [rng.choice(choices)] * rank if rng.random() < 0.6 else rng.choices(choices, k=rank)


def image(rng: random.Random, dtype: str) -> tuple[torch.Tensor, int]:
    """A channels-first input, and its number of spatial axes."""
    rank = rng.choice([1, 2, 2, 2, 3])
    extents = [rng.randint(1, [0, 90, 24, 9][rank]) for _ in range(rank)]
    return values(dtype, rng.randint(1, 2), rng.choice(CHANNELS), *extents), rank


def in_some_layout(rng: random.Random, case: Case) -> Case:
    x = case.tensors["input"]
    if rng.random() < 0.35:
        case.line += f" layout=nchw shape={text(x.shape)}"
        return case
    x = case.tensors["input"] = x.movedim(1, -1)
    if "residual" in case.tensors:
        case.tensors["residual"] = case.tensors["residual"].movedim(1, -1)
    case.magnitude = case.magnitude.expand(case.expected.shape).movedim(1, -1)
    case.expected = case.expected.movedim(1, -1)
    case.line += f" shape={text(x.shape)}"
    if "pool" in case.line and x.dim() == 4 and rng.random() < 0.3:
        case.line += " block=" + rng.choice(["8x8x32", "4x4x16", "3x5x7"])
    return case


def pooled(rng: random.Random, line: str, dtype: str, x: torch.Tensor,
           pool: Callable[[torch.Tensor], torch.Tensor]) -> Case:
    case = Case(f"{line} dtype={dtype}", {"input": x}, pool(x.double()))
    if not case.expected.isfinite().all():
        raise RuntimeError("a window holds only padding")
    if "avg" in line and dtype in FLOATS:
        case.magnitude, case.rounded_to = pool(x.double().abs()), dtype
    elif "avg" in line:
        # PyTorch may divide twice, which leaves a tie a hair off.
        case.expected = case.expected.round(decimals=9).round()
    return in_some_layout(rng, case)


def pooling(rng: random.Random, dtype: str) -> Case:
    x, rank = image(rng, dtype)
    kind, ceil = rng.choice(["max", "avg"]), rng.random() < 0.4
    kernel, stride = some(rng, rank, [1, 2, 3, 3, 5]), some(rng, rank, [1, 1, 2, 3])
    pad = [rng.randint(0, size // 2) for size in kernel]
    line = f"pool_{kind} kernel={text(kernel)} stride={text(stride)} pad={text(pad)} ceil={ceil}"
    options: dict[str, object] = {"ceil_mode": ceil}
    if kind == "max":
        dilation = options["dilation"] = some(rng, rank, [1, 1, 2])
        line += f" dilation={text(dilation)}"
    else:
        counts = options["count_include_pad"] = rng.random() < 0.5
        line += f" count_include_pad={counts}"
    pool = getattr(F, f"{kind}_pool{rank}d")
    return pooled(rng, line, dtype, x, lambda x: pool(x, kernel, stride, pad, **options))


def adaptive(rng: random.Random, dtype: str) -> Case:
    x, rank = image(rng, dtype)
    kind, out = rng.choice(["max", "avg"]), some(rng, rank, [1, 1, 2, 3, 7])
    pool = getattr(F, f"adaptive_{kind}_pool{rank}d")
    return pooled(rng, f"adaptive_pool_{kind} out={text(out)}", dtype, x, lambda x: pool(x, out))


def activate(case: Case, name: str) -> None:
    """No slope is above 1.5, and an activation may add a tenth of a sum's relative error."""
    case.line, case.expected = f"{case.line} activation={name}", ACTIVATIONS[name](case.expected)
    case.magnitude = 1.5 * case.magnitude + 0.1 * case.expected.abs().clamp(min=1)


def depthwise(rng: random.Random, dtype: str) -> Case:
    x, rank = image(rng, dtype)
    kernel, stride = some(rng, rank, [1, 2, 3, 3, 5, 7]), some(rng, rank, [1, 1, 2, 3])
    dilation, pad = some(rng, rank, [1, 1, 1, 2]), some(rng, 2 * rank, [0, 1, 1, 2, 3])
    multiplier = rng.choice([1, 1, 1, 2, 3])
    channels = x.shape[1] * multiplier
    line = (f"depthwise_conv dtype={dtype} kernel={text(kernel)} stride={text(stride)} "
            f"dilation={text(dilation)} pad={text(pad, ',')} multiplier={multiplier}")
    weights = values(dtype if dtype in FLOATS else "i8", channels, 1, *kernel)
    bias = values(dtype, channels) if dtype in FLOATS else torch.randint(-9999, 9999, (channels,), dtype=torch.int32)
    tensors = {"input": x, "weights": weights[:, 0].movedim(0, -1), "bias": bias}
    sides = [pad[axis + side * rank] for axis in reversed(range(rank)) for side in (0, 1)]

    def convolve(x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        conv = getattr(F, f"conv{rank}d")
        return conv(F.pad(x, sides), weights.double(), bias.double(), stride, 0, dilation, x.shape[1])

    if dtype in FLOATS:
        magnitude = convolve(x.double().abs(), weights.abs(), bias.abs())
        case = Case(line, tensors, convolve(x.double(), weights, bias), magnitude, dtype)
        if rng.random() < 0.5:
            activate(case, rng.choice(list(ACTIVATIONS)))
    else:
        info = torch.iinfo(BYTES[dtype])
        in_zero, out_zero = rng.randint(info.min, info.max), rng.randint(info.min, info.max)
        scales = tensors["scales"] = torch.rand(channels) / 200
        scaled = convolve(x.double() - in_zero, weights, bias).float() * scales.view(-1, *[1] * rank)
        expected = (scaled.round().double() + out_zero).clamp(info.min, info.max)
        case = Case(f"{line} in_zero={in_zero} out_zero={out_zero}", tensors, expected)
    if rng.random() < 0.4:
        high = 6 if dtype in FLOATS else 100
        case.line, case.expected = f"{case.line} clamp=0,{high}", case.expected.clamp(0, high)
    return in_some_layout(rng, case)


def with_epilogue(rng: random.Random, case: Case) -> Case:
    """Adds a residual, an activation and a clamp, each or not."""
    place, residual = rng.choice(["none", "before", "after"]), torch.randn(case.expected.shape)
    if place != "none":
        case.tensors["residual"], case.magnitude = residual, case.magnitude + residual.abs()
    case.expected = case.expected + residual * (place == "before")
    if rng.random() < 0.8:
        activate(case, rng.choice(list(ACTIVATIONS)))
    case.line, case.expected = f"{case.line} residual={place}", case.expected + residual * (place == "after")
    if rng.random() < 0.3:
        case.line, case.expected = f"{case.line} clamp=-0.5,6", case.expected.clamp(-0.5, 6)
    return case


def quantised(rng: random.Random, line: str, x: torch.Tensor, weights: torch.Tensor,
              product: Callable[[torch.Tensor, torch.Tensor], torch.Tensor], axis: int) -> Case:
    """An 8-bit layer of these shapes. The filters are the weights' first axis, and this one of the output."""
    def along(vector: torch.Tensor, axis: int) -> torch.Tensor:
        return vector.view(-1, *[1] * (-1 - axis))

    dtype, output, filters = rng.choice(list(BYTES)), rng.choice([*BYTES, "i32", "f32", "dynamic"]), len(weights)
    weights, tensors = values("i8", *weights.shape) // rng.choice([1, 2]), {"input": x}
    scales = torch.rand(rng.choice([1, filters])) / (100 * weights[0].numel() ** 0.5)
    if output == "dynamic":
        low, high = x.min().clamp(max=0), x.max().clamp(min=0)
        scale = (high - low) / 255
        zero = (-low / scale).round()
        x, line = ((x / scale).round() + zero).clamp(0, 255) - zero, f"{line} dtype=u8 dynamic=true"
    else:
        scale, zero, tensors["input"] = torch.ones(()), values(dtype, 1), values(dtype, *x.shape)
        x, line = tensors["input"].double() - zero, f"{line} dtype={dtype} in_zero={zero.item()} output={output}"
    zeros = values("i8", filters) if rng.random() < 0.3 and "constant=False" not in line else torch.zeros(1)
    tensors |= {"weights": weights} | ({"zero-points": zeros} if zeros.any() else {})
    sums = product(x.double(), weights.double() - along(zeros, -weights.dim()))
    if output in ("f32", "dynamic"):
        tensors |= {"scales": scales, "bias": torch.randn(filters)}
        expected = (sums.float() * along(scale * scales, axis) + along(tensors["bias"], axis)).double()
        return with_epilogue(rng, Case(line, tensors, expected, expected.abs() / 100, "f32"))
    tensors["bias"] = torch.randint(-9999, 9999, (filters,), dtype=torch.int32)
    sums = sums + along(tensors["bias"], axis)
    if output == "i32":
        return Case(line, tensors, sums)
    tensors["scales"], zero, info = scales, values(output, 1), torch.iinfo(BYTES[output])
    expected = ((sums.float() * along(scales, axis)).round().double() + zero).clamp(info.min, info.max)
    return Case(f"{line} out_zero={zero.item()}", tensors, expected)


def dense_conv(rng: random.Random, dtype: str) -> Case:
    x, rank = image(rng, "f32")
    kernel, stride = some(rng, rank, [1, 1, 2, 3, 3, 5, 7]), some(rng, rank, [1, 1, 2, 3])
    dilation, pad = some(rng, rank, [1, 1, 1, 2]), some(rng, 2 * rank, [0, 1, 1, 2, 3])
    groups = rng.choice([1, 1, x.shape[1], *(count for count in (2, 4, 5, 8, 11) if x.shape[1] % count == 0)])
    if rng.random() < 0.4:  # as Winograd's algorithm needs it
        kernel, stride, dilation, groups = some(rng, rank, [3, 3, 3, 1, 5]), [rng.choice([1, 1, 2])], [1], 1
        pad = [size // 2 for size in kernel] * 2
    filters = groups * rng.choice([1, 1, 4, 8] if groups > 1 else [*CHANNELS, 24, 100])
    weights, bias = torch.randn(filters, x.shape[1] // groups, *kernel), torch.randn(filters)
    weights /= weights[0].numel() ** 0.5
    line = (f"nn:conv filters={filters} groups={groups} kernel={text(kernel)} stride={text(stride)} "
            f"dilation={text(dilation)} pad={text(pad, ',')}")
    sides = [pad[axis + side * rank] for axis in reversed(range(rank)) for side in (0, 1)]

    def convolve(x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        conv = getattr(F, f"conv{rank}d")
        return conv(F.pad(x, sides).double(), weights.double(), bias.double(), stride, 0, dilation, groups)

    if dtype in BYTES:
        case = quantised(rng, line, x, weights, lambda x, weights: convolve(x, weights, 0 * bias), -1 - rank)
    else:
        tensors, magnitude = {"input": x, "weights": weights, "bias": bias}, convolve(x.abs(), weights.abs(), bias.abs())
        case = with_epilogue(rng, Case(line, tensors, convolve(x, weights, bias), magnitude, "f32"))
    case.tensors["weights"] = case.tensors["weights"].permute(*range(2, rank + 2), 1, 0)
    return in_some_layout(rng, case)


def matmul(rng: random.Random, dtype: str) -> Case:
    leading = rng.choice([[], [1], [4], [rng.randint(1, 70)], [rng.randint(1, 5), rng.randint(1, 20)]])
    terms, n = rng.choice([*CHANNELS, 600, 1100]), rng.randint(1, 200)
    x, weights, bias = torch.randn(*leading, terms), torch.randn(terms, n) / terms**0.5, torch.randn(n)
    line = f"nn:matmul shape={text(x.shape)} n={n} constant={rng.random() < 0.6}"
    if dtype in BYTES:
        case = quantised(rng, line, x, weights.T, F.linear, -1)
        case.tensors["weights"] = case.tensors["weights"].T
        return case
    expected, magnitude = x.double() @ weights.double() + bias, x.double().abs() @ weights.double().abs() + bias.abs()
    return with_epilogue(rng, Case(line, {"input": x, "weights": weights, "bias": bias}, expected, magnitude, "f32"))


def norm(rng: random.Random, _dtype: str) -> Case:
    kind, length = rng.choice(["softmax", "layer_norm", "rms_norm"]), rng.choice([*CHANNELS, 384, 2500])
    x = 4 * torch.randn(*rng.choice([[], [5], [3, 11]]), length) + rng.choice([0, 1000])
    line, tensors = f"nn:{kind} shape={text(x.shape)}", {"input": x}
    if rng.random() < 0.4:
        line, tensors["residual"] = f"{line} residual=before", torch.randn(x.shape)
        x = x + tensors["residual"]
    if kind == "softmax":
        return Case(line, tensors, x.double().softmax(-1), 2 * x.double().softmax(-1) + 1e-32, "f32")
    weights, bias = tensors["weights"], tensors["bias"] = torch.randn(length), torch.randn(length)
    standard = getattr(F, kind)(x.double(), [length], eps=1e-5)
    return Case(line, tensors, standard * weights + bias, (standard.abs() + 1) * weights.abs() + bias.abs(), "f32")


def attention(rng: random.Random, _dtype: str) -> Case:
    batch, queries, keys = rng.randint(1, 2), rng.randint(1, 120), rng.choice([1, 7, 50, 128, 600])
    (heads, kv_heads), size, value_size = rng.choice([(1, 1), (3, 3), (4, 2)]), rng.choice(CHANNELS), rng.choice(CHANNELS)
    q, k, v = (torch.randn(batch, *shape) for shape in [(heads, queries, size), (kv_heads, keys, size), (kv_heads, keys, value_size)])
    tensors = {name: tensor.transpose(1, 2).flatten(2) for name, tensor in {"input": q, "keys": k, "values": v}.items()}
    axes, causal, mask = rng.choice(["none", "k", "bk", "qk", "bhqk"]), rng.random() < 0.3, torch.zeros(queries, keys)
    if axes != "none":
        tensors["mask"] = torch.randn([extent if axis in axes else 1 for axis, extent in zip("bhqk", (batch, heads, queries, keys))])
        mask = mask + tensors["mask"]
    if causal:
        mask = mask.masked_fill(torch.ones(queries, keys).triu(1) > 0, -math.inf)

    def attend(v: torch.Tensor) -> torch.Tensor:
        mixed = F.scaled_dot_product_attention(q.double(), k.double(), v.double(), mask.double(), enable_gqa=True)
        return mixed.transpose(1, 2).flatten(2)

    line = (f"nn:attention shape={batch}x{queries}x{keys}x{heads * size} heads={heads} kv_heads={kv_heads} "
            f"value_size={value_size} mask={axes} causal={causal}")
    return Case(line, tensors, attend(v), 3 * attend(v.abs()), "f32")


def reduction(rng: random.Random, dtype: str) -> Case:
    rank = rng.choice([1, 2, 2, 3, 4, 6, 8])
    shape = [rng.randint(1, math.ceil(60_000 ** (1 / rank))) for _ in range(rank)]
    axes = rng.sample(range(rank), rng.randint(1, rank))
    kind = rng.choice(["sum", "mean"])
    fold = getattr(torch, kind)
    keys = f"dtype={dtype} shape={text(shape)} axes={text([rng.choice([a, a - rank]) for a in axes], ',')}"
    if dtype in FLOATS and rng.random() < 0.3:
        x = torch.zeros(shape, dtype=torch.float64, requires_grad=True)
        y = fold(x, axes)
        gradient = values(dtype, *y.shape)
        (spread,) = torch.autograd.grad(y, x, gradient.double())
        return Case(f"reduce_{kind}_backward {keys}", {"input": gradient}, spread, spread.abs() / 10, dtype)
    x, add = values(dtype, *shape), rng.choice([0, 0.25]) if dtype in FLOATS else 0
    case = Case(f"reduce_{kind} {keys} add={add}", {"input": x}, fold(x.double() + add, axes))
    if dtype in FLOATS or kind == "mean":
        case.magnitude, case.rounded_to = fold((x.double() + add).abs(), axes), dtype if dtype in FLOATS else "f32"
    return case


def draw(rng: random.Random) -> Case:
    make = rng.choice([pooling, adaptive, depthwise, reduction, dense_conv, matmul, norm, attention])
    dtype = rng.choice([*FLOATS, *BYTES])
    while True:
        try:
            return make(rng, dtype)
        except RuntimeError:  # PyTorch refuses the shape, as where the kernel is larger than the input
            continue


def failure(kerntune: str, case: Case, folder: Path, rng: random.Random) -> str | None:
    def call(*args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([kerntune, *args, case.line, "--threads", threads],
                              cwd=folder, capture_output=True, text=True, check=False)

    threads, flags = rng.choice(["1", "1", "3"]), []
    for name, tensor in case.tensors.items():
        np.save(folder / name, (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).contiguous().numpy())
        flags += [f"--{name}", f"{name}.npy"]
    sampled = call("space", "--sample", "1", "--seed", str(rng.getrandbits(32)), "--json")
    if sampled.returncode:
        return sampled.stderr
    schedule = " ".join(f"{knob}={str(value).lower()}" for knob, value in json.loads(sampled.stdout).items())
    ran = call("run", "--output", "y.npy", "--schedule", schedule, *flags)
    if ran.returncode:
        return f"{schedule}: {ran.stderr}"
    found = torch.from_numpy(np.load(folder / "y.npy")).double()
    if found.shape != case.expected.shape:
        return f"the shape is {list(found.shape)}, not {list(case.expected.shape)}"
    is_rounded = "winograd" in schedule and "dtype=" not in case.line
    allowed = 1e-4 * case.magnitude.max() if is_rounded else 1e-5 * case.magnitude
    if case.rounded_to:
        allowed = allowed + HALF_ULP[case.rounded_to] * (case.expected.abs() + allowed + 2.0**-14)
    error = (found - case.expected).abs()
    return None if (error <= allowed).all() else f"{schedule}: off by up to {error.max()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kerntune", help="the binary")
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, failures = random.Random(args.seed), 0
    torch.manual_seed(args.seed)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(args.cases):
            case = draw(rng)
            if cause := failure(str(Path(args.kerntune).resolve()), case, Path(folder), rng):
                failures += 1
                print(f"{case.line}\n    {cause.strip()}")
    print(f"{args.cases - failures} of {args.cases} workloads agree with PyTorch")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
