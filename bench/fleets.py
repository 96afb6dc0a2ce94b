"""The measurements of one command on many stacks."""

import math
import time

import templates
from measures import OPERATIONS, Row, peak_a_second
from sandbox import ServiceTimes, sandbox, service_seconds

CONCURRENCY = 10


def fleet_command(binary: str) -> list[str]:
    return [binary, "resize", "--all-stacks", "--size", "40", "--concurrency", str(CONCURRENCY), "--yes"]


def stacks(count: int) -> dict[str, str]:
    return {f"app-{number:03}": templates.simple() for number in range(count)}


def whole_fleet(binary: str, times: ServiceTimes) -> list[Row]:
    count = 100
    with sandbox(binary) as aws:
        aws.deploy(stacks(count))
        before = aws.control("state")["instances"]
        aws.set_times(times)
        cost = aws.run(fleet_command(binary))
        after, calls = aws.control("state"), aws.calls()
    is_grown_once = [volume["size"] == 40 and len(volume["modifications"]) == 1 for volume in after["volumes"].values()]
    if after["instances"].keys() != before.keys() or not all(is_grown_once):
        raise SystemExit("the fleet replaced an instance, or did not modify each volume once")
    # The canary goes alone.
    ideal = (1 + math.ceil((count - 1) / CONCURRENCY)) * service_seconds(calls) / count
    peak = peak_a_second([call.time for call in calls])
    return [
        Row(
            f"{count} stacks, {CONCURRENCY} at a time, against {ideal:.0f} s",
            "1.10, 150 MiB",
            f"{cost.seconds:.0f} s, {cost.seconds / ideal:.2f}, {cost.mebibytes:.0f} MiB",
            cost.seconds <= 1.10 * ideal and cost.mebibytes < 150,
        ),
        Row("calls of that fleet; most in a second", "50 a second", f"{len(calls)}; {peak}", peak <= 50),
    ]


def throttled_fleet(binary: str, times: ServiceTimes) -> list[Row]:
    """The same stretch after the canary, with and without AWS throttling every DescribeStackEvents."""

    def calls_a_second(throttled: bool) -> float:
        during = 20
        with sandbox(binary) as aws:
            aws.deploy(stacks(2 * CONCURRENCY))
            aws.set_times(times)
            with aws.start(fleet_command(binary)) as process:
                while process.poll() is None and sum(call.action in OPERATIONS for call in aws.calls()) <= 4:
                    time.sleep(0.5)
                aws.control("clear-calls")
                if throttled:
                    aws.control("fault", effect="throttle", action="DescribeStackEvents", times=0)
                time.sleep(during)
                if process.poll() is not None:
                    raise SystemExit(f"the fleet ended with {process.returncode} while it should have waited")
                return len(aws.calls()) / during

    usual, throttled = calls_a_second(False), calls_a_second(True)
    measure = f"calls a second of {CONCURRENCY} stacks; with one action throttled"
    return [Row(measure, "fewer", f"{usual:.1f}; {throttled:.1f}", throttled < usual)]
