"""Reads an sm_90 kernel's machine code, as nvdisasm prints it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

# Where a kernel's parameters start in constant bank 0. Each of ours takes 8 bytes.
FIRST_PARAMETER = 0x210
ACCESS_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


@dataclass
class Instruction:
    opcode: list[str]
    operands: list[str]
    is_guarded: bool
    # For a global load or store, the parameter that its address comes from.
    buffer: int | None = None

    @property
    def size(self) -> int:
        return next((ACCESS_BYTES[part] for part in self.opcode if part in ACCESS_BYTES), 4)

    @property
    def is_store(self) -> bool:
        return self.opcode[0] in ("STG", "STS")

    def get_written(self) -> set[str]:
        if self.is_store or not self.operands:
            return set()
        return expand(self.operands[0], 8 if "WIDE" in self.opcode else self.size)

    def get_read(self) -> set[str]:
        if self.is_store:
            return expand(self.operands[0], 4) | expand(self.operands[1], self.size)
        return {name for operand in self.operands[1:] for name in expand(operand, 4)}


def expand(operand: str, size: int) -> set[str]:
    """The registers that hold an operand of `size` bytes."""
    operand = re.sub(r"desc\[\w+\]", "", operand)
    return {
        f"{kind}{int(first) + offset}"
        for kind, first in re.findall(r"\b(U?R)(\d+)", operand)
        for offset in range(max(size // 4, 1))
    }


class Kernel:
    def __init__(self, text: str, buffer_count: int) -> None:
        self.code: list[Instruction] = []
        self.loops: list[range] = []
        labels: dict[str, int] = {}
        for line in text.splitlines():
            if label := re.match(r"(\.L\w+):", line):
                labels[label[1]] = len(self.code)
            elif parts := re.match(r"\s*/\*\w+\*/\s+(@\S+ )?([\w.]+) ?(.*?) ?;", line):
                operands = parts[3].split(", ") if parts[3] else []
                self.code.append(Instruction(parts[2].split("."), operands, bool(parts[1])))
                if (target := re.search(r"\.L\w+", parts[3])) and target[0] in labels:
                    self.loops.append(range(labels[target[0]], len(self.code)))
        # Padding and the rare paths of division follow the last exit.
        end = max(i for i, each in enumerate(self.code) if each.opcode[0] == "EXIT") + 1
        del self.code[end:]
        self.loops = sorted((loop for loop in self.loops if loop.stop <= end), key=len)
        self._trace_addresses(buffer_count)

    def _trace_addresses(self, buffer_count: int) -> None:
        origin: dict[str, int | None] = {}
        for each in self.code:
            if each.opcode[0] in ("LDG", "STG"):
                address = each.operands[0 if each.is_store else 1]
                each.buffer = origin.get(min(expand(address, 4)))
            sources = [origin.get(name) for name in sorted(each.get_read())]
            for offset in re.findall(r"c\[0x0\]\[(0x\w+)\]", " ".join(each.operands)):
                index = (int(offset, 16) - FIRST_PARAMETER) // 8
                sources.append(index if 0 <= index < buffer_count else None)
            source = next((index for index in sources if index is not None), None)
            if each.opcode[0] in ("LDG", "LDS"):
                source = None
            if source is not None or not each.is_guarded:
                origin.update(dict.fromkeys(each.get_written(), source))

    def _get_bodies(self) -> Iterator[tuple[range, list[Instruction]]]:
        """Each loop, with those of its instructions that are in no inner loop."""
        seen: set[int] = set()
        for loop in self.loops:
            yield loop, [self.code[i] for i in loop if i not in seen]
            seen.update(loop)

    def count_executed(self, threads: int, streamed: dict[int, int]) -> float:
        """The instructions that all threads run, taking every branch to be run.

        `streamed` has the bytes of each large buffer. A loop runs as often as it must to move one.
        """
        total, looped = 0.0, 0
        for loop, body in self._get_bodies():
            moved: Counter[int] = Counter()
            for each in body or (self.code[i] for i in loop):
                if each.buffer in streamed:
                    moved[each.buffer] += each.size
            if not moved:
                raise ValueError("a loop moves no large buffer, so its trip count is unknown")
            total += len(body) * max(streamed[buffer] / size for buffer, size in moved.items())
            looped += len(body)
        return total + (len(self.code) - looped) * threads

    def count_bytes_before_use(self, streamed: dict[int, int]) -> int:
        """What a thread loads from large buffers before it waits for any, in the worst loop."""

        def is_load(each: Instruction) -> bool:
            return each.opcode[0] == "LDG" and each.buffer in streamed

        def scan(code: list[Instruction]) -> int:
            pending: list[Instruction] = []
            for each in code:
                if any(load.get_written() & each.get_read() for load in pending):
                    break
                if is_load(each):
                    pending.append(each)
            return sum(load.size for load in pending)

        bodies = [body for _, body in self._get_bodies() if any(map(is_load, body))]
        return min(map(scan, bodies or [self.code]))


def split_kernels(listing: str) -> dict[str, str]:
    pieces = re.split(r"^\.text\.(\w+):$", listing, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))
