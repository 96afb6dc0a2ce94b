"""A sandbox to measure against, and programs run against it."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class ServiceTimes:
    """In seconds. Each piece of work takes up to `spread` of its time more or less, as `seed` decides."""

    preview: float
    operation: float
    modifying: float
    importing: float = 0
    latency: float = 0
    spread: float = 0
    seed: int = 0

    def __str__(self) -> str:
        return f"seed {self.seed}"


def uneven(seed: int) -> ServiceTimes:
    """Around the times that were recorded on AWS."""
    return ServiceTimes(preview=3, operation=8, modifying=5, importing=20, latency=0.03, spread=0.5, seed=seed)


@dataclass(frozen=True)
class Call:
    action: str
    time: float
    work_seconds: float
    """How long the work takes that the call has started."""
    stack: str
    change_set: str
    """The name, if the call has one."""


def service_seconds(calls: list[Call]) -> float:
    """Of the previews of `release` and of the trial import, which are made side by side, only the longer counts."""
    seconds = 0.0
    side_by_side: dict[str, float] = {}
    for call in calls:
        if call.action == "CreateChangeSet" and ("-release-" in call.change_set or "-trial-" in call.change_set):
            side_by_side[call.stack] = max(side_by_side.get(call.stack, 0), call.work_seconds)
        else:
            seconds += call.work_seconds
    return seconds + sum(side_by_side.values())


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float
    cpu_seconds: float


@dataclass(frozen=True)
class Sandbox:
    endpoint: str
    home: Path
    environment: dict[str, str]

    def control(self, command: str, **fields: Any) -> Any:
        with DIRECT.open(f"{self.endpoint}/_sandbox/{command}", json.dumps(fields).encode()) as reply:
            return json.load(reply)

    def send(self, service: str, method: str, path: str, body: str) -> None:
        signature = f"AWS4-HMAC-SHA256 Credential=sandbox/20260101/us-east-1/{service}/aws4_request, Signature=0"
        headers = {"Authorization": signature}
        DIRECT.open(urllib.request.Request(f"{self.endpoint}/{path}", body.encode(), headers, method=method)).close()

    def deploy(self, templates: dict[str, str]) -> None:
        """Creates a stack for each name by way of `BUCKET`, and empties the call log."""
        self.send("s3", "PUT", BUCKET, "")
        for name, template in templates.items():
            self.send("s3", "PUT", f"{BUCKET}/{name}", template)
            fields = {"Action": "CreateStack", "StackName": name, "TemplateURL": f"{self.endpoint}/{BUCKET}/{name}"}
            self.send("cloudformation", "POST", "", urllib.parse.urlencode(fields))
        self.control("settle")
        self.control("clear-calls")

    def set_times(self, times: ServiceTimes) -> None:
        fields = asdict(times)
        fields["import"] = fields.pop("importing")
        self.control("timing", **fields)

    def calls(self) -> list[Call]:
        return [
            Call(
                call["action"] + (" (dry run)" if call["params"].get("DryRun") == "true" else ""),
                datetime.fromisoformat(call["time"]).timestamp(),
                call["work_seconds"] or 0,
                call["params"].get("StackName", ""),
                call["params"].get("ChangeSetName", ""),
            )
            for call in self.control("calls")
        ]

    def run(self, command: Sequence[str], exit_codes: Sequence[int] = (0,)) -> Cost:
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            with self.start(command, output.fileno()) as process:
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - started
                process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode not in exit_codes:
                output.seek(0)
                raise SystemExit(f"{' '.join(command)} ended with {process.returncode}:\n{output.read()}")
        mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(seconds, mebibytes, usage.ru_utime + usage.ru_stime)

    @contextmanager
    def start(self, command: Sequence[str], output: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
        """Kills the program on the way out, if it still runs."""
        with subprocess.Popen(
            command, cwd=self.home, env=self.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def sandbox(binary: str) -> Iterator[Sandbox]:
    command = [binary, "sandbox", "--json", "--empty"]
    with tempfile.TemporaryDirectory() as home, subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            greeting = json.loads(server.stdout.readline())
            environment = greeting["environment"] | {
                "PATH": os.environ["PATH"],
                "HOME": home,
                "TERM": "xterm",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                "AWS_EC2_METADATA_DISABLED": "true",
            }
            yield Sandbox(greeting["endpoint"], Path(home), environment)
        finally:
            server.kill()


BUCKET = "templates"
