#!/usr/bin/env python3
"""Answers the wizard of `cfn-inplace demo` in a pseudo-terminal, and draws the screen as SVG. Needs pyte."""

import argparse
import os
import pty
import select
import subprocess
import termios
import time
from html import escape
from itertools import groupby
from pathlib import Path

import pyte

COLUMNS = 80
# Enough that nothing scrolls away.
ROWS = 200
PATIENCE_SECONDS = 60

# What to wait for, and what to type then.
ANSWERS = [
    ("? Server", "orders\r"),
    ("? Task", "xvda\r"),
    ("? New size", "40\r"),
    ("? Options", "\r"),
    ("(y/n) › no", "y\r"),
]

# To fit a README: from the line that starts with the first text, up to the one that starts with the second.
FOLDS = [("Merge these edits", "That was the demo")]

FONT_SIZE, CELL_WIDTH, LINE_HEIGHT, MARGIN = 14, 8.4, 19, 16
BACKGROUND = "#14171c"
COLOURS = {
    "default": "#d7dce2",
    "white": "#d7dce2",
    "black": "#7d8590",
    "brightblack": "#7d8590",
    "red": "#ff7b72",
    "green": "#56d364",
    "brown": "#e3b341",
    "blue": "#79c0ff",
    "magenta": "#d2a8ff",
    "cyan": "#56d4dd",
}


def record(binary: str) -> pyte.Screen:
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    stream.feed(b"$ cfn-inplace demo\r\n")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    environment = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    answers, deadline = list(ANSWERS), time.monotonic() + PATIENCE_SECONDS
    with subprocess.Popen([binary, "demo"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as demo:
        while time.monotonic() < deadline:
            if select.select([ours], [], [], 0.3)[0]:
                # pyte knows no faint text, so that becomes grey.
                stream.feed(os.read(ours, 65536).replace(b"\x1b[2m", b"\x1b[90m"))
            elif demo.poll() is not None:
                break
            elif answers and answers[0][0] in "".join(screen.display):
                os.write(ours, answers.pop(0)[1].encode())
        demo.kill()
    if demo.returncode or answers:
        shown = "\n".join(line.rstrip() for line in screen.display).rstrip()
        raise SystemExit(f"{shown}\n\nThe demo ended with {demo.returncode}. Not asked: {answers}")
    return screen


def fold(screen: pyte.Screen) -> None:
    """Replaces each stretch of FOLDS by a line that says how much is left out."""
    last = screen.cursor.y
    for texts in FOLDS:
        start, end = (next(row for row, line in enumerate(screen.display) if line.startswith(text)) for text in texts)
        screen.cursor_position(start + 1, 1)
        screen.delete_lines(end - start)
        screen.insert_lines(2)
        pyte.Stream(screen).feed(f"\x1b[90m[{end - start} lines left out of this picture]\x1b[0m")
        last -= end - start - 2
    screen.cursor_position(last + 1, 1)


def draw_line(screen: pyte.Screen, row: int) -> str:
    """Each run of one style is placed by its column, so that the picture holds in any font."""
    cells = [screen.buffer[row][column] for column in range(COLUMNS)]
    column, drawn = 0, ""
    for (colour, bold), run in groupby(cells, lambda cell: (cell.fg, cell.bold)):
        padded = "".join(cell.data for cell in run)
        if text := padded.strip():
            x, y = MARGIN + (column + padded.index(text)) * CELL_WIDTH, MARGIN + row * LINE_HEIGHT + FONT_SIZE
            fill = COLOURS.get(colour, f"#{colour}")
            style = f'fill="{fill}"' + (' font-weight="bold"' if bold else "")
            drawn += (
                f'<text x="{x:.1f}" y="{y}" textLength="{len(text) * CELL_WIDTH:.1f}" {style}>{escape(text)}</text>'
            )
        column += len(padded)
    return drawn


def draw(screen: pyte.Screen) -> str:
    rows = screen.cursor.y
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, rows * LINE_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"',
        f' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="{FONT_SIZE}" xml:space="preserve">',
        "<title>The wizard of cfn-inplace grows a root volume in the sandbox</title>",
        "<style>text { white-space: pre }</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
        *filter(None, (draw_line(screen, row) for row in range(rows))),
        "</svg>\n",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the path of cfn-inplace")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "docs/images/wizard.svg")
    parser.add_argument("--full", action="store_true", help="leave nothing out")
    args = parser.parse_args()
    screen = record(str(args.binary.resolve()))
    if not args.full:
        fold(screen)
    args.out.write_text(draw(screen), encoding="utf-8")


if __name__ == "__main__":
    main()
