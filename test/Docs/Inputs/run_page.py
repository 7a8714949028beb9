"""Runs the commands of a page's `console` blocks, and looks for the lines that it shows.

A line of `...` stands for any lines, and a trailing `...` for the rest of one. The page's `mlir`
blocks must be parts of the program that is given.
"""

import re
import subprocess
import sys
from pathlib import Path

page, program = (Path(path).read_text() for path in sys.argv[1:])
for block in re.findall(r"```mlir\n(.*?)```", page, re.DOTALL):
    assert block in program, f"the program lacks:\n{block}"

commands = 0
for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
    for command, *shown in map(str.splitlines, re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
        done = subprocess.run(
            ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        pattern = "".join(
            "(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n"
            for line in shown
        )
        assert done.returncode == 0 and re.match(pattern, done.stdout), f"{command}:\n{done.stdout}"
        commands += 1
print(f"{commands} commands print what the page shows")
