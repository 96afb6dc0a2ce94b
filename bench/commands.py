"""How long an operator waits for the wizard and for each command that changes nothing."""

import os
import pty
import select
import subprocess
import termios
import time

import templates
from measures import Row
from sandbox import Sandbox, ServiceTimes, sandbox

ACCOUNTS = (2, 200)
LONGEST_SECONDS = 2
COMMANDS = (
    "list",
    "list --stack app-0",
    "status --stack app-0",
    "check --stack app-0",
    "sync --stack app-0 --dry-run",
    "resize --stack app-0 --size 40 --dry-run",
    "add-volume --stack app-0 --device /dev/sdf --size 10 --dry-run",
    "apply --stack app-0 --template new.yaml --dry-run",
    "deploy --stack-name app-0 --template-file new.yaml --dry-run",
)
# What the wizard shows, and what is typed then.
DIALOGUE = (
    (b"app-1", b"app-0\r"),
    (b"20 GiB", b"\r"),
    (b"New size", b"40\r"),
    (b"Snapshot", b"\r"),
    (b"new parameters", b"y\r"),
    (b"undone", b""),
)


def wizard(binary: str, aws: Sandbox) -> dict[str, float]:
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    waits = []
    with subprocess.Popen(
        [binary], cwd=aws.home, env=aws.environment, stdin=terminal, stdout=terminal, stderr=terminal
    ) as process:
        try:
            for awaited, typed in DIALOGUE:
                drawn = b""
                started = time.monotonic()
                while awaited not in drawn:
                    if not select.select([screen], [], [], 60)[0]:
                        raise SystemExit(f"the wizard did not show {awaited!r}:\n{drawn.decode(errors='replace')}")
                    drawn += os.read(screen, 65536)
                waits.append(time.monotonic() - started)
                os.write(screen, typed)
        finally:
            process.kill()
    os.close(terminal)
    os.close(screen)
    return {"the wizard, to its first question": waits[0], "the wizard, from there to its plan": sum(waits[1:])}


def seconds_in_account(binary: str, stacks: int) -> dict[str, float]:
    with sandbox(binary) as aws:
        aws.deploy({f"app-{number}": templates.named(number) for number in range(stacks)})
        (aws.home / "new.yaml").write_text(templates.named(0, size=40))
        aws.set_times(ServiceTimes(0, 0, 0, latency=0.03))
        return wizard(binary, aws) | {f"`{line}`": aws.run([binary, *line.split()]).seconds for line in COMMANDS}


def every_command(binary: str) -> list[Row]:
    small, large = (seconds_in_account(binary, stacks) for stacks in ACCOUNTS)
    return [
        Row(
            f"{name}, among {ACCOUNTS[0]} stacks; among {ACCOUNTS[1]}",
            f"{LONGEST_SECONDS} s",
            f"{small[name]:.1f} s; {large[name]:.1f} s",
            max(small[name], large[name]) <= LONGEST_SECONDS,
        )
        for name in small
    ]
