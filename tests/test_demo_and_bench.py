"""Both check their own results, so running them is a test. The times mean nothing at this size."""

import subprocess
import sys

import pytest

from harness import ROOT
from harness.command import BINARY


def python(*words):
    done = subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo(tmp_path):
    shown = python("examples/demo.py", BINARY, tmp_path)
    assert "336,776 inserted" in shown and "328,521 updated" in shown and "8,255 deleted" in shown
    assert " 1  hudi_update " in shown


@pytest.mark.parametrize(
    "suite",
    [
        "orders",
        "planning",
        pytest.param("python", marks=pytest.mark.soak),
        "incremental",
        "memory",
        "csv_load",
        "commits",
        *(pytest.param(s, marks=pytest.mark.soak) for s in ("indexes", "metadata", "scale", "shapes")),
    ],
)
def test_the_benchmark_without_java(tmp_path, suite):
    engines = "--engines=cowl,parquet,duckdb,delta"
    report = python("-m", "bench", suite, "--rows=2000", engines, "--work", tmp_path, "--cowl", BINARY)
    assert "| Target " in report


@pytest.mark.soak
def test_the_benchmark_on_ray(tmp_path):
    report = python("-m", "bench", "ray", "--rows=2000", "--work", tmp_path, "--cowl", BINARY)
    assert "| Target " in report and "| compact " in report


@pytest.mark.soak
def test_the_benchmark_of_ingest(tmp_path):
    report = python("-m", "bench", "ingest", "--rows=5000", "--work", tmp_path, "--cowl", BINARY)
    assert "| Java's time over Cowl's " in report


@pytest.mark.soak
def test_the_count_of_requests(tmp_path):
    report = python("-m", "bench", "s3", "--rows=2000", "--work", tmp_path, "--cowl", BINARY)
    assert "| NO " not in report and "over Java's" in report
