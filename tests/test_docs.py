"""Runs the `console` examples of each page in order, in an empty folder, and compares what they print."""

import os
import re
import subprocess

import pytest

from harness import ROOT
from harness.command import BINARY

PAGES = [
    str(page.relative_to(ROOT))
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```console" in page.read_text()
]
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.MULTILINE)


def steady(text):
    """Without the instants and sizes, which differ between runs."""
    return re.sub(r"\d{17}|[\d.]+ (B|KiB)\b", "…", text)


@pytest.mark.parametrize("page", PAGES)
def test_examples_print_what_they_show(page, tmp_path):
    examples = EXAMPLE.findall("".join(BLOCK.findall((ROOT / page).read_text())))
    assert examples
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "LC_ALL": "C"}
    for command, shown in examples:
        printed = subprocess.check_output(
            f"exec 2>&1\n{command}true", shell=True, cwd=tmp_path, env=environment, text=True
        )
        assert steady(printed.replace(str(tmp_path), "/home/you")) == steady(shown), command
