import os
import signal

import pytest

from harness.command import Cowl
from harness.spark import RELEASES, Spark

os.environ.update(AWS_EC2_METADATA_DISABLED="true", SPARK_LOCAL_IP="127.0.0.1")
# A background job starts with Ctrl-C ignored, and would pass that on to every process of the tests.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "sparks" in item.fixturenames:
            item.add_marker("spark")
        # A JVM takes long to start, so one process runs all the tests that need one.
        if item.get_closest_marker("spark"):
            item.add_marker(pytest.mark.xdist_group("jvm"))


@pytest.fixture(scope="session")
def cowl():
    return Cowl()


@pytest.fixture
def table(tmp_path):
    """A path at which there is no table yet."""
    return tmp_path / "t"


@pytest.fixture(scope="session")
def sparks(tmp_path_factory):
    """`sparks(version)` is the run's one Spark with the Hudi release that writes that table version."""
    started = {}

    def get(version):
        if version not in started:
            started[version] = Spark(RELEASES[version], tmp_path_factory.mktemp(f"spark-v{version}-"))
        return started[version]

    yield get
    for spark in started.values():
        spark.close()


@pytest.fixture(scope="session")
def spark(sparks):
    """The newest release."""
    return sparks(9)
