# ruff: noqa: F821
# Both suites load this in a build with FUSION_SANITIZE. lit defines `config`.

from pathlib import Path

suppressions = Path(__file__).with_name("leaks.supp")
# A finding must end in a signal, since `not` takes any status for the expected failure.
common = "abort_on_error=1"
options = {
    # LLVM's inline allocators would poison memory that its libraries, which are not
    # instrumented, hand out without telling ASan.
    "ASAN_OPTIONS": f"{common}:detect_leaks=1:allow_user_poisoning=0",
    "LSAN_OPTIONS": f"suppressions='{suppressions}':print_suppressions=0",
    "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
}
for name, value in options.items():
    config.environment[name] = f"{value}:{config.environment.get(name, '')}"
config.available_features.add("sanitizers")
