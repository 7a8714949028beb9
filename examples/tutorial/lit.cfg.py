# ruff: noqa: F821
# lit defines `config`.

import lit.formats

config.name = "Tutorial"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["compiled.mlir", "tuned.mlir"]
