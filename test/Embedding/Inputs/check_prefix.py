"""Fails if a file of an install prefix has a path into one of the given folders."""

import sys
from pathlib import Path

prefix, *folders = (Path(argument).resolve() for argument in sys.argv[1:])
files = [path for path in prefix.rglob("*") if path.is_file()]
assert files, "nothing is installed"
for path in files:
    assert path.resolve().is_relative_to(prefix), f"{path} is a link out of the prefix"
    contents = path.read_bytes()
    for folder in folders:
        assert bytes(folder) + b"/" not in contents, f"{path} names {folder}"
