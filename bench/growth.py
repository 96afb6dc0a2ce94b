"""How the time of `check` grows with inputs that could make it explode."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import templates
from measures import Row
from sandbox import sandbox

SIZED = "Parameters:\n  Size: {Type: Number}\n" + templates.simple().replace("VolumeSize: 20", "VolumeSize: !Ref Size")


def commit(home: Path) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=home, check=True)


def parameters_file(home: Path, size: int) -> str:
    (home / "web.yaml").write_text(SIZED)
    (home / "prod.json").write_text(json.dumps({"Size": "20"} | {f"Key{n}": "x" * 85 for n in range(size * 10)}))
    return "check --template web.yaml --against web.yaml --parameters-file prod.json"


def unrelated_file(home: Path, size: int) -> str:
    (home / "web.yaml").write_text(templates.simple())
    (home / "data.yaml").write_text("".join(f"key{n}: old\n" for n in range(size)))
    commit(home)
    (home / "data.yaml").write_text("".join(f"key{n}: new\n" for n in range(size)))
    return "check --since HEAD"


def services(home: Path, size: int) -> str:
    for number in range(size):
        (home / f"svc{number}-stack.yaml").write_text(SIZED)
        (home / f"svc{number}-prod.json").write_text('{"Size": "20"}')
    commit(home)
    (home / "svc1-prod.json").write_text('{"Size": "30"}')
    return "check --since HEAD"


def seconds(binary: str, prepare: Callable[[Path, int], str], size: int) -> float:
    with sandbox(binary) as aws:
        return aws.run([binary, *prepare(aws.home, size).split()], exit_codes=(0, 3)).seconds


def growing_inputs(binary: str) -> list[Row]:
    inputs = [
        ("`check` with a parameters file of 100 kB", parameters_file, 100),
        ("`check --since` beside an unrelated edit of 4,000 lines", unrelated_file, 4000),
        ("`check --since` on 10 templates with a file each", services, 10),
    ]
    rows = []
    for measure, prepare, size in inputs:
        usual = seconds(binary, prepare, size)
        tenfold = seconds(binary, prepare, 10 * size)
        rows.append(
            Row(f"{measure}; on ten times that", "linear", f"{usual:.2f} s; {tenfold:.2f} s", tenfold < 12 * usual)
        )
    return rows
