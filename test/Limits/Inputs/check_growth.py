"""Compares the reports of a program and of one that is ten times as long."""

import json
import sys
from pathlib import Path

short, long = (json.loads(Path(path).read_text()) for path in sys.argv[1:])
short_bytes, long_bytes = (sum(step["bytes"] for step in each["steps"]) for each in (short, long))
assert 9 * short_bytes < long_bytes < 12 * short_bytes, (short_bytes, long_bytes)
assert 0 < long["nvrtc_compilations"] <= 15, long["nvrtc_compilations"]
