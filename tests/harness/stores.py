"""Real S3 and HDFS servers, and the emulators of Azure and GCS, on loopback."""

import base64
import fcntl
import hashlib
import hmac
import http.client
import itertools
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from email.utils import formatdate
from pathlib import Path
from typing import Any

from harness import CACHE, ROOT
from harness.servers import HOST, SCRIPTS, START_SECONDS, free_port, jars

# Variables that would send Cowl to a developer's own account, or around a test's proxy.
FOREIGN = (
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "GCE_",
    "STORAGE_EMULATOR",
    "HADOOP_",
    "WEBHDFS_",
    "NO_PROXY",
    "HTTP_PROXY",
)


def program(name: str, path: str) -> Path:
    """A server that scripts/setup.sh installs into the user cache at first use."""
    folder = CACHE / "servers" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / path).exists():
            subprocess.run(
                ["bash", ROOT / "scripts/setup.sh", name],
                env=os.environ | {"COWL_CACHE": str(CACHE)},
                check=True,
            )
    return folder / path


class Store:
    """`root` is the URI of its bucket, and `env` the variables with which Cowl reaches it."""

    root: str
    env: dict[str, str]
    _names = itertools.count()

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"http://{HOST}:{self.port}"

    def _start(self, command: Sequence[object], env: Mapping[str, str] | None = None) -> None:
        with (self.folder / "server.log").open("wb") as log:
            self._process = subprocess.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if self._is_ready():
                    return
            except OSError:
                pass
            time.sleep(0.2)
        self.close()
        raise RuntimeError(f"{command[0]} did not start; see {self.folder / 'server.log'}")

    def _is_ready(self) -> bool:
        raise NotImplementedError

    def ask(
        self,
        method: str,
        target: str,
        body: str = "",
        headers: Mapping[str, str] | None = None,
        port: int = 0,
    ) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(HOST, port or self.port, timeout=START_SECONDS)
        try:
            connection.request(method, target, body, dict(headers or {}))
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def new_path(self) -> str:
        return f"{self.root}/t{next(self._names)}"

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class Minio(Store):
    KEY, SECRET = "cowltest", "hush-minio-secret"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.root = "s3://lake"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": self.KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
        }
        (folder / "data/lake").mkdir(parents=True)
        self._start(
            [
                program("minio", "bin/minio"),
                "server",
                "--quiet",
                f"--address={HOST}:{self.port}",
                "--certs-dir=certs",
                "data",
            ],
            {
                "MINIO_ROOT_USER": self.KEY,
                "MINIO_ROOT_PASSWORD": self.SECRET,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_CALLHOME_ENABLE": "off",
            },
        )

    def _is_ready(self) -> bool:
        return self.ask("GET", "/minio/health/cluster")[0] == 200

    def spark_conf(self, url: str = "") -> dict[str, str]:
        """For a Spark that has the jars of the profile `s3a`."""
        settings = {
            "endpoint": url or self.url,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "access.key": self.KEY,
            "secret.key": self.SECRET,
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }
        return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}

    def files(self) -> Any:
        """Arrow's view of the server, which owes nothing to Cowl."""
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(
            access_key=self.KEY, secret_key=self.SECRET, endpoint_override=self.url, region="us-east-1"
        )


class Hdfs(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.root = f"hdfs://{HOST}:{self.port}/lake"
        self.url = f"http://{HOST}:{self.port + 1}"
        self.env = {"WEBHDFS_URL": self.url}
        self._start([SCRIPTS / "hdfs.sh", jars("hdfs"), folder, self.port])

    def _is_ready(self) -> bool:
        """The name node points to a data node once it has one."""
        return self.ask("PUT", "/webhdfs/v1/ready?op=CREATE", port=self.port + 1)[0] == 307


class Azurite(Store):
    ACCOUNT, KEY = "cowl", base64.b64encode(b"hush-azure-secret").decode()

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.root = f"abfss://lake@{self.ACCOUNT}.dfs.core.windows.net"
        self.env = {
            "AZURE_STORAGE_ENDPOINT": f"{self.url}/{self.ACCOUNT}",
            "AZURE_STORAGE_ACCOUNT_KEY": self.KEY,
        }
        self._start(
            [
                program("azurite", "node_modules/.bin/azurite-blob"),
                "--disableTelemetry",
                "--silent",
                "--blobHost",
                HOST,
                "--blobPort",
                self.port,
                "--inMemoryPersistence",
                "--skipApiVersionCheck",
            ],
            {"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}", "APPLICATION_INSIGHTS_NO_STATSBEAT": "true"},
        )

    def sign(self, text: str) -> str:
        return base64.b64encode(
            hmac.digest(base64.b64decode(self.KEY), text.encode(), hashlib.sha256)
        ).decode()

    def _is_ready(self) -> bool:
        """Makes the container."""
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-12-02"}
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        text = "PUT" + "\n" * 12 + f"{lines}/{self.ACCOUNT}/{self.ACCOUNT}/lake\nrestype:container"
        headers["Authorization"] = f"SharedKey {self.ACCOUNT}:{self.sign(text)}"
        return self.ask("PUT", f"/{self.ACCOUNT}/lake?restype=container", headers=headers)[0] == 201


class FakeGcs(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.root = "gs://lake"
        self.env = {"STORAGE_EMULATOR_HOST": self.url}
        self._start(
            [
                program("fake-gcs-server", "bin/fake-gcs-server"),
                "-scheme=http",
                f"-host={HOST}",
                f"-port={self.port}",
                "-backend=memory",
                f"-external-url={self.url}",
                f"-public-host={HOST}:{self.port}",
                "-log-level=error",
            ]
        )

    def _is_ready(self) -> bool:
        """Makes the bucket."""
        return self.ask("POST", "/storage/v1/b", json.dumps({"name": "lake"}))[0] == 200
