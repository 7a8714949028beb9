"""Runs a command that cannot write, and prints its errors and its status.

break_output.py closed COMMAND...   Standard output is a pipe with no reader.
break_output.py full COMMAND...     Standard output is /dev/full.
break_output.py limited COMMAND...  No file may pass 16 bytes, and standard output is one.
break_output.py piped COMMAND...    Likewise, but standard output is a sound pipe.
"""

import os
import resource
import subprocess
import sys
import tempfile

mode, *command = sys.argv[1:]
if mode == "closed":
    reader, output = os.pipe()
    os.close(reader)
elif mode == "full":
    output = os.open("/dev/full", os.O_WRONLY)
elif mode == "limited":
    output, path = tempfile.mkstemp()
    os.unlink(path)
else:
    output = subprocess.PIPE


def limit():
    if mode in ("limited", "piped"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))


run = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, preexec_fn=limit)
print(f"{run.stderr}status {run.returncode}")
