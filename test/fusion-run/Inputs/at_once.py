"""at_once.py COUNT COMMAND...: runs copies side by side, each with its number for `{}`."""

import subprocess
import sys

count, *command = sys.argv[1:]
copies = [
    subprocess.Popen([word.replace("{}", str(number)) for word in command])
    for number in range(int(count))
]
statuses = [copy.wait() for copy in copies]
assert not any(statuses), statuses
