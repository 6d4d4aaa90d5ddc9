"""The check of the includes' direction that `make lint` runs."""

import subprocess
import sys

import pytest

from harness import ROOT

SOUND = {
    "src/CMakeLists.txt": "set(core_layers low\n  high)\nset(upper_layers top)\n",
    "include/cowl/table.h": "#include <string>\n",
    "src/low/low.h": '#include "cowl/table.h"\n#include "low/deep/deep.h"\n',
    "src/low/deep/deep.h": "",
    "src/high/high.h": '#include "low/low.h"\n',
    "src/top/top.h": '#include "high/high.h"\n#include "low/deep/deep.h"\n',
    "cli/flags.h": "",
    "cli/main.cc": '#include "flags.h"\n#include "cowl/table.h"\n',
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([sys.executable, ROOT / "scripts/layers.py", root], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_includes_that_point_down_pass(tmp_path):
    assert check(tmp_path, SOUND) == (0, "")


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("src/low/a.cc", '"high/high.h"', "src/low may not include src/high/high.h"),
        ("src/low/deep/a.cc", '"../../high/high.h"', "src/low may not include src/high/high.h"),
        ("src/high/a.h", "<top/top.h>", "src/high may not include src/top/top.h"),
        ("src/top/a.cc", '"../../cli/flags.h"', "src/top may not include cli/flags.h"),
        ("include/cowl/a.h", '"low/low.h"', "include may not include src/low/low.h"),
        ("cli/a.cc", '"low/low.h"', "cli may not include src/low/low.h"),
        ("python/a.cc", '"../src/low/low.h"', "python may not include src/low/low.h"),
    ],
)
def test_any_other_include_fails(tmp_path, file, include, complaint):
    assert check(tmp_path, SOUND | {file: f"\n#include {include}\n"}) == (1, f"{file}:2: {complaint}\n")


def test_a_folder_that_is_no_layer_fails(tmp_path):
    complaint = "src/new/a.h: src/new is not among the layers in src/CMakeLists.txt\n"
    assert check(tmp_path, SOUND | {"src/new/a.h": ""}) == (1, complaint)
