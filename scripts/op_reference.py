"""Prints docs/ops.md, given the page that mlir-tblgen makes of the dialect.

That page also has the internal ops, and C++ classes, traits and grammars, which users do not need.
"""

import re
import sys
from pathlib import Path

HEAD = "<!-- Made by ./dev docs from dialects/*.td. -->\n\n# Ops\n"


def get_rows(entry: str, title: str) -> list[list[str]]:
    """The cells of the Markdown or HTML table under `title`, without its head."""
    table = entry.partition(f"#### {title}:")[2].partition("####")[0]
    if "<table>" in table:
        return [re.findall(r"<td>(?:<code>)?(.*?)</", row) for row in table.split("<tr>")[2:]]
    return [line[2:-2].split(" | ") for line in table.splitlines() if line.startswith("| ")][2:]


def get_text(entry: str) -> str:
    """An entry's summary and description."""
    text = entry.split("\n", 1)[1].partition("####")[0]
    text = re.sub(r"Syntax:\s+```\n.*?```\n", "", text, flags=re.DOTALL)
    text = re.sub(r"^(Traits|Interfaces|Effects): .*", "", text, flags=re.MULTILINE)
    text = re.sub(r"^_(.*)_$", r"\1.", text, count=1, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def describe_op(entry: str) -> str:
    lines = [f"### {entry.split()[0]}", "", get_text(entry), ""]
    names_by_type: dict[str, list[str]] = {}
    for name, kind in get_rows(entry, "Operands") + get_rows(entry, "Results"):
        names_by_type.setdefault(kind.replace("a ranked tensor of ", ""), []).append(name)
    lines += [f"- {', '.join(names)}: {kind}" for kind, names in names_by_type.items()]
    if attributes := [f"`{row[0]}`" for row in get_rows(entry, "Attributes")]:
        lines.append(f"- Attributes: {', '.join(attributes)}")
    return "\n".join(lines)


def describe_attribute(entry: str) -> str:
    name = re.findall(r"#fusion\.\w+", entry)[0]
    lines = [f"### `{name}`", "", get_text(entry), "", "| Parameter | Meaning |", "|---|---|"]
    lines += [f"| `{row[0]}` | {row[2]} |" for row in get_rows(entry, "Parameters")]
    return "\n".join(lines)


def main() -> None:
    head, ops, attributes, _ = re.split(
        r"^## .*", Path(sys.argv[1]).read_text(), flags=re.MULTILINE
    )
    public = [entry for entry in ops.split("\n### ")[1:] if "\n_Internal: " not in entry]
    parts = [
        HEAD + head.partition("_\n")[2].partition("[TOC]")[0].rstrip(),
        " ".join(
            f"[`{name}`](#fusion{name})"
            for entry in public
            for name in re.findall(r"^`fusion\.(\w+)", entry)
        ),
        "## Operations",
        *map(describe_op, public),
        "## Targets and schedules",
        *map(describe_attribute, attributes.split("\n### ")[1:]),
    ]
    print("\n\n".join(parts))


if __name__ == "__main__":
    main()
