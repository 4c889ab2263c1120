"""Writes src/sys.rs with bindgen. The argument is the folder of onnxruntime_c_api.h, as in conda-forge's onnxruntime-cpp.

The tables of functions keep only those that the crate names, each at its own place.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

SOURCES = Path(__file__).parent / "src"
TABLES = {"onnxruntime_c_api.h": ["OrtApi"], "onnxruntime_ep_c_api.h": ["OrtEpApi", "OrtEp", "OrtEpFactory"]}
ROOTS = "OrtApiBase|OrtEpFactory"
HEADER = """\
//! ONNX Runtime's C API, which is © Microsoft Corporation under the MIT licence. Written by `generate.py`.

#![allow(dead_code, missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals, unreachable_pub)]
#![allow(clippy::all)]

"""


def name_of(member: str) -> str:
    if found := re.search(r"ORT_CLASS_RELEASE\((\w+)", member):
        return f"Release{found[1]}"
    found = re.search(r"(?:ORT_API2_STATUS\(|ORT_API_T\([^,]+,|ORT_API_CALL ?\*|uint32_t (?=ort_version))\s*(\w+)", member)
    assert found, member
    return found[1]


def trimmed(header: str, table: str, used: set[str]) -> str:
    header = re.sub(r"/\*.*?\*/|//[^\n]*", "", header, flags=re.DOTALL)
    start = header.index(opening := f"struct {table} {{") + len(opening)
    end = header.index("\n};", start)
    members = [member for member in header[start:end].split(";") if member.strip()]
    while name_of(members[-1]) not in used:
        members.pop()
    kept: list[str] = []
    for is_used, group in groupby(members, lambda member: name_of(member) in used):
        run = list(group)
        kept += run if is_used else [f"const void* skipped_{len(kept)}[{len(run)}]"]
    return header[:start] + "".join(f"{member};\n" for member in kept) + header[end:]


def main() -> None:
    code = "".join(path.read_text() for path in SOURCES.rglob("*.rs") if path.name != "sys.rs")
    used = set(re.findall(r"\w+", code))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(sys.argv[1], folder, dirs_exist_ok=True)
        for name, tables in TABLES.items():
            path = Path(folder, name)
            for table in tables:
                path.write_text(trimmed(path.read_text(), table, used))
        flags = "--no-doc-comments --no-layout-tests --no-prepend-enum-name --no-derive-debug --no-derive-copy --size_t-is-usize"
        types = ["--allowlist-type", ROOTS, "--blocklist-type", "__.*"]
        command = ["bindgen", f"{folder}/onnxruntime_c_api.h", *types, *flags.split()]
        bindings = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    (SOURCES / "sys.rs").write_text(HEADER + bindings)
    subprocess.run(["rustfmt", "--edition", "2024", SOURCES / "sys.rs"], check=True)


if __name__ == "__main__":
    main()
