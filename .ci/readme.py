"""Runs each command and snippet of the README, in order, in a scratch folder and a new virtual environment.

Usage: readme.py [--skip PATTERN] [--install PACKAGE]

The folder has a link to all that the checkout has, so cargo and pip reuse `target`. Its `model.onnx` is a small one.
"""

import argparse
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
#: For each language, the snippet's file and the command that runs it.
SNIPPETS = {
    "python": ("snippet.py", "python snippet.py"),
    "rust": (
        "snippet.rs",
        (
            "rustc --edition 2024 -D warnings snippet.rs -L target/release/deps"
            " --extern kerntune_db=target/release/libkerntune_db.rlib"
            " --extern kerntune_kernels=target/release/libkerntune_kernels.rlib && ./snippet"
        ),
    ),
}


def steps(readme: str) -> Iterator[tuple[str, str]]:
    """The language and the text of each snippet, and of each command of a shell."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", readme, re.DOTALL | re.MULTILINE):
        if language == "sh":
            yield from (("sh", command) for command in block.replace("\\\n", "").splitlines())
        elif language in SNIPPETS:
            yield language, block
        else:
            sys.exit(f"README.md has a block in `{language}`, which nothing runs")


def prepare(folder: Path, package: str | None) -> dict[str, str]:
    """Fills the folder, and gives the variables of a shell in it."""
    names = subprocess.check_output(["git", "ls-tree", "--name-only", "HEAD"], cwd=CHECKOUT, text=True).split()
    for name in [*names, "target"]:
        (folder / name).symlink_to(CHECKOUT / name)
    runpy.run_path(str(CHECKOUT / "examples/python/network.py"))["save_model"](folder / "model.onnx")
    python = folder / "env"
    venv.create(python, with_pip=True, symlinks=True)
    if package:
        subprocess.check_call([python / "bin/pip", "install", "--quiet", package])
    variables = {name: value for name, value in os.environ.items() if name != "KERNTUNE_DB"}
    path = os.pathsep.join([str(python / "bin"), str(folder / "installed/bin"), variables["PATH"]])
    places = {"VIRTUAL_ENV": python, "CARGO_INSTALL_ROOT": folder / "installed", "KERNTUNE_CACHE": folder / "cache"}
    return variables | {name: str(place) for name, place in places.items()} | {"PATH": path, "PIP_QUIET": "1"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skip", default="$^", help="leave out the commands and languages that start like this")
    parser.add_argument("--install", help="what pip installs first")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        variables = prepare(folder, args.install)
        for language, text in steps((CHECKOUT / "README.md").read_text()):
            if re.match(args.skip, text if language == "sh" else language):
                continue
            command, began = text, time.monotonic()
            if language != "sh":
                file, command = SNIPPETS[language]
                (folder / file).write_text(text)
            print(f"$ {command}", flush=True)
            if subprocess.call(["bash", "-euc", command], cwd=folder, env=variables, stdin=subprocess.DEVNULL):
                sys.exit(f"this part of README.md failed:\n{text}")
            print(f"({time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
