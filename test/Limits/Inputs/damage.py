"""Zeroes each of a range of bytes of a file in turn, and prints what a command says of it."""

import subprocess
import sys
from pathlib import Path

path, begin, end, *command = sys.argv[1:]
data = Path(path).read_bytes()
for place in range(int(begin), int(end)):
    damaged = data[:place] + b"\0" + data[place + 1 :]
    done = subprocess.run(command, input=damaged, capture_output=True)
    assert done.returncode in (0, 1), (place, done)
    print(done.stderr.decode(errors="replace"))
