"""Each measurement. Times of calls come from the sandbox's own log, never from the tool."""

import os
import pty
import re
import select
import statistics
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import templates
from sandbox import BUCKET, Call, Cost, Sandbox, ServiceTimes, sandbox, service_seconds

OPERATIONS = ("ExecuteChangeSet", "UpdateStack")
POLLS = ("DescribeChangeSet", "DescribeStackEvents", "DescribeVolumesModifications")
MOST_CALLS_A_SECOND = 5
REPEATS = 7


@dataclass(frozen=True)
class Row:
    measure: str
    target: str
    result: str
    met: bool
    recipe: str = ""


@dataclass(frozen=True)
class Timed:
    seconds: float
    service_seconds: float

    def ratio(self) -> float:
        return self.seconds / self.service_seconds

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s of {self.service_seconds:.1f}, {self.ratio():.2f}"


def against_service_time(measure: str, ours: Timed, recipe: Timed | None) -> Row:
    return Row(measure, "1.05", str(ours), ours.ratio() <= 1.05, str(recipe or ""))


@dataclass(frozen=True)
class Resize:
    """A run that has ended well."""

    cost: Cost
    calls: list[Call]

    def operations(self) -> list[Call]:
        return [call for call in self.calls if call.action in OPERATIONS]

    def whole(self) -> Timed:
        return Timed(self.cost.seconds, service_seconds(self.calls))

    def outside(self) -> Timed:
        """From the start of the removal to the end of the import."""
        _, removal, imported, _ = self.operations()
        between = [call for call in self.calls if removal.time <= call.time <= imported.time]
        return Timed(imported.time + imported.work_seconds - removal.time, service_seconds(between))

    def most_polls_a_second(self) -> int:
        """Of any one change set, of the stack's events or of the volumes, while AWS works."""
        waits = [(call.time, call.time + call.work_seconds) for call in self.calls if call.work_seconds]
        polls: dict[tuple[str, str], list[float]] = {}
        for call in self.calls:
            if call.action in POLLS and any(start < call.time < end for start, end in waits):
                polls.setdefault((call.action, call.change_set), []).append(call.time)
        return max(peak_a_second(times) for times in polls.values())

    def calls_a_second(self) -> float:
        return len(self.calls) / self.cost.seconds

    def call_rate(self) -> str:
        return f"{self.most_polls_a_second()}; {self.calls_a_second():.1f}"


def peak_a_second(times: list[float]) -> int:
    return max((sum(start <= other < start + 1 for other in times) for start in times), default=0)


def resize_command(binary: str) -> list[str]:
    return [binary, "resize", "--stack", "bench", "--all", "--size", "40", "--yes"]


def run_recipe(aws: Sandbox) -> Cost:
    stages = {
        "retained": templates.simple(retain=True),
        "removed": templates.simple(0),
        "imported": templates.simple(size=40, retain=True),
        "final": templates.simple(size=40),
    }
    for name, text in stages.items():
        (aws.home / f"{name}.yaml").write_text(text)
    return aws.run([str(Path(__file__).with_name("recipe.sh").resolve()), "bench", "Server0", "40"])


def resize(binary: str, times: ServiceTimes, *, instances: int = 1, by_recipe: bool = False) -> Resize:
    with sandbox(binary) as aws:
        aws.deploy({"bench": templates.simple(instances)})
        before = aws.control("state")["instances"]
        aws.set_times(times)
        cost = run_recipe(aws) if by_recipe else aws.run(resize_command(binary))
        after = aws.control("state")
        same = after["instances"].keys() == before.keys()
        if not same or any(volume["size"] != 40 for volume in after["volumes"].values()):
            raise SystemExit("the run replaced an instance, or left a volume as it was")
        return Resize(cost, aws.calls())


def timed_run(binary: str, times: ServiceTimes, with_recipe: bool) -> list[Row]:
    with ThreadPoolExecutor() as pool:
        started = pool.submit(resize, binary, times, by_recipe=True) if with_recipe else None
        ours = resize(binary, times)
        recipe = started.result() if started else None

    return [
        against_service_time(f"`resize`, {times}", ours.whole(), recipe.whole() if recipe else None),
        against_service_time(
            f"its time outside the stack, {times}", ours.outside(), recipe.outside() if recipe else None
        ),
        call_rate(f"most polls in a second; all its calls a second, {times}", ours, recipe),
    ]


def ordinary_deployment(binary: str, times: ServiceTimes, with_recipe: bool) -> list[Row]:
    def timed(program: list[str]) -> Timed:
        with sandbox(binary) as aws:
            aws.deploy({"bench": templates.simple()})
            (aws.home / "new.yaml").write_text(templates.simple() + "  Alerts:\n    Type: AWS::SNS::Topic\n")
            aws.set_times(times)
            cost = aws.run([*program, "deploy", "--template-file", "new.yaml", "--stack-name", "bench"])
            if "Alerts" not in aws.control("state")["stacks"]["bench"]["resources"]:
                raise SystemExit("the deployment did not add its resource")
            return Timed(cost.seconds, service_seconds(aws.calls()))

    ours = timed([binary])
    original = timed(["aws", "cloudformation"]) if with_recipe else None
    return [against_service_time(f"`deploy` of an ordinary edit, {times}", ours, original)]


def call_rate(measure: str, ours: Resize, recipe: Resize | None = None) -> Row:
    met = ours.most_polls_a_second() <= MOST_CALLS_A_SECOND
    return Row(measure, str(MOST_CALLS_A_SECOND), ours.call_rate(), met, recipe.call_rate() if recipe else "")


def many_instances(binary: str, times: ServiceTimes) -> list[Row]:
    runs = [resize(binary, times, instances=instances) for instances in (1, 20)]
    counts = [len(run.operations()) for run in runs]
    polls = runs[1].most_polls_a_second()
    return [
        Row("stack operations for 1 and for 20 instances", "4", "{} and {}".format(*counts), counts == [4, 4]),
        Row(
            "most polls in a second, for 20 instances",
            str(MOST_CALLS_A_SECOND),
            str(polls),
            polls <= MOST_CALLS_A_SECOND,
        ),
    ]


def calls_a_second(binary: str, *, after: float, during: float, throttled: bool) -> float:
    """The mean rate in a stretch of a stack operation that does not end."""
    with sandbox(binary) as aws:
        aws.deploy({"bench": templates.simple()})
        aws.set_times(ServiceTimes(0, 3600, 0))
        with aws.start(resize_command(binary)) as process:
            while process.poll() is None and not any(call.action in OPERATIONS for call in aws.calls()):
                time.sleep(0.2)
            time.sleep(after)
            aws.control("clear-calls")
            if throttled:
                aws.control("fault", effect="throttle", times=0)
            time.sleep(during)
            if process.poll() is not None:
                raise SystemExit(f"the run ended with {process.returncode} while it should have waited")
            return len(aws.calls()) / during


def long_wait(binary: str) -> list[Row]:
    rate = calls_a_second(binary, after=60, during=30, throttled=False)
    return [Row("calls a second, after a minute of waiting", "fewer", f"{rate:.1f}", rate < MOST_CALLS_A_SECOND / 2)]


def throttled_wait(binary: str) -> list[Row]:
    rate = calls_a_second(binary, after=0, during=15, throttled=True)
    return [Row("calls a second, while all are throttled", "fewer", f"{rate:.1f}", rate < MOST_CALLS_A_SECOND / 2)]


def median(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        max(cost.mebibytes for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
    )


def instant_run(binary: str, with_recipe: bool) -> list[Row]:
    ours = median([resize(binary, ServiceTimes(0, 0, 0)).cost for _ in range(REPEATS)])
    # With no service time at all a passing state lasts one poll, which would cost each of the CLI's waiters 30 s.
    recipe = resize(binary, ServiceTimes(0.001, 0.001, 0.001), by_recipe=True).cost if with_recipe else None
    cells = [f"{cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB" if cost else "" for cost in (ours, recipe)]
    met = ours.seconds < 1.5 and ours.mebibytes < 50
    return [Row("whole run when the service answers at once", "1.5 s, 50 MiB", cells[0], met, cells[1])]


def planning(binary: str) -> list[Row]:
    def cpu_seconds(instances: int) -> float:
        with sandbox(binary) as aws:
            aws.deploy({"bench": templates.simple(instances)})
            command = [*resize_command(binary), "--dry-run", "--s3-bucket", BUCKET]
            return median([aws.run(command) for _ in range(REPEATS)]).cpu_seconds

    few, many = cpu_seconds(20), cpu_seconds(200)
    return [Row("CPU of a dry run for 20 instances; for 200", "linear", f"{few:.2f} s; {many:.2f} s", many < 12 * few)]


def large_template(binary: str) -> list[Row]:
    commands = {
        "render": "render --template old.yaml --resource Server0 --device /dev/xvda --size 40 --out stages{}",
        "check": "check --template new.yaml --against old.yaml",
    }
    milliseconds: dict[str, list[float]] = {name: [] for name in commands}
    with sandbox(binary) as aws:
        for resources, size in [(499, 1_000_000), (50, 100_000)]:
            text = templates.large(resources, size)
            (aws.home / "old.yaml").write_text(text)
            (aws.home / "new.yaml").write_text(text.replace("VolumeSize: 20", "VolumeSize: 40"))
            for name, line in commands.items():
                # `check` must find that the new size would replace the instance.
                expected = [3 if name == "check" else 0]
                lines = [line.format(f"{resources}-{repeat}").split() for repeat in range(REPEATS)]
                milliseconds[name].append(1000 * median([aws.run([binary, *line], expected) for line in lines]).seconds)
    return [
        Row(
            f"`{name}` on 1 MB and 499 resources; on a tenth",
            "200 ms; linear",
            f"{whole:.0f} ms; {tenth:.0f} ms",
            whole < 200 and whole < 12 * tenth,
        )
        for name, (whole, tenth) in milliseconds.items()
    ]


def all_stacks(binary: str) -> list[Row]:
    stacks, patience = 1000, 400
    command = [binary, "check", "--all-stacks"]
    with sandbox(binary) as aws:
        without_instance = {f"other-{number}": templates.simple(0) for number in range(stacks - stacks // 50)}
        aws.deploy(without_instance | {f"server-{number}": templates.simple() for number in range(stacks // 50)})

        # With no reply to any of them, the calls pile up to the bound.
        aws.control("fault", effect="hold_before", action="ListStackResources", times=0)
        with aws.start(command):
            time.sleep(12)
            at_once = len(aws.control("faults")["held"])
        aws.control("clear-faults")
        aws.control("clear-calls")

        seconds, screen = run_on_terminal(aws, command, patience)
        calls = aws.calls()
    peak = peak_a_second([call.time for call in calls])
    has_bar = len(set(re.findall(rb"(\d+) ?(?:/|of) ?%d" % stacks, screen))) > 1
    took = f"{seconds:.0f} s" if seconds else f"not done after {patience} s"
    result = f"{took}, {len(calls)} calls, {at_once} at once, {peak} a second, {'a' if has_bar else 'no'} progress bar"
    met = seconds is not None and 0 < at_once <= 16 and peak <= MOST_CALLS_A_SECOND and has_bar
    target = f"bounded, {MOST_CALLS_A_SECOND} calls a second, a progress bar"
    return [Row("`check --all-stacks` on 1,000 stacks, 20 with an instance", target, result, met)]


def run_on_terminal(aws: Sandbox, command: list[str], patience: float) -> tuple[float | None, bytes]:
    """The seconds that the command took, if it ended in time, and what it drew."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    drawn, started = b"", time.monotonic()
    with aws.start(command, terminal) as process:
        while process.poll() is None and time.monotonic() - started < patience:
            drawn += os.read(screen, 65536) if select.select([screen], [], [], 0.1)[0] else b""
        status = process.poll()
    os.close(terminal)
    os.close(screen)
    if status:
        raise SystemExit(f"{' '.join(command)} ended with {status}:\n{drawn[-2000:].decode(errors='replace')}")
    return (None if status is None else time.monotonic() - started), drawn
