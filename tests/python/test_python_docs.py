"""The manual's examples, and the package's own documentation."""

import inspect

import pytest

import cowl
from harness import ROOT, doc_examples


@pytest.mark.parametrize("page", ["getting-started.md", "python.md"])
def test_examples_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doc_examples.run(ROOT / "docs" / page)
    assert results.attempted > 0 and results.failed == 0


def test_each_method_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    for kind in (cowl.Table, cowl.Scan):
        for name in (name for name in dir(kind) if not name.startswith("_")):
            assert inspect.getdoc(getattr(kind, name)), name
            assert f"`{name}" in page or f".{name}" in page, name
