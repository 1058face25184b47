"""The layering check, on a small tree with one fault at a time."""

import sys
from pathlib import Path

from layers import faults
from support import FAILED, SOURCE, Case, main

RULES = """
| folder | job |
|---|---|
| `low` | |
| `high` | |
| `nccl` | |

| as an exception | may include | because |
|---|---|---|
| `cli/trace/` | `src/low/format.h` | it reads that |
"""

SOUND = {
    "docs/architecture.md": RULES,
    "include/roundel/roundel.h": "#include <stddef.h>",
    "include/roundel/engine/layout.h": "#include <roundel/roundel.h>",
    "src/low/format.h": "#include <roundel/engine/layout.h>",
    "src/low/low.h": '#include "low/format.h"',
    "src/high/high.h": '#include "low/low.h"',
    "src/nccl/nccl.h": "#include <roundel/roundel.h>",
    "cli/trace/trace.h": '#include "low/format.h"',
    "cli/main.c": '#include "trace/trace.h"',
}


class Layers(Case):
    def tree(self, changes: dict[str, str]) -> Path:
        root = self.folder()
        for name, text in (SOUND | changes).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text + "\n")
        return root.resolve()

    def refuses(self, changes: dict[str, str], words: str) -> None:
        self.assertIn(words, "\n".join(faults(self.tree(changes))))

    def test_the_command_fails_on_a_fault_alone(self) -> None:
        command = sys.executable, str(SOURCE / ".ci/layers.py")
        self.succeeds(*command, self.tree({}))
        self.fails(FAILED, "a.c:1", *command, self.tree({"cli/a.c": '#include "low/low.h"'}))

    def test_a_folder_cannot_use_a_later_one(self) -> None:
        for line in (
            '#include "high/high.h"',
            "# include <high/high.h>",
            '#include "../high/high.h"',
        ):
            self.refuses({"src/low/a.cu": line}, "src/low/a.cu:1 includes src/high/high.h")
        self.refuses({"src/high/a.c": '#include "trace/trace.h"'}, "includes cli/trace/trace.h")
        self.refuses({"include/roundel/a.h": '#include "low/low.h"'}, "includes src/low/low.h")

    def test_clients_use_the_public_api_alone(self) -> None:
        for client in ("src/nccl", "cli", "python", "bench", "examples"):
            for line in ('#include "low/format.h"', "#include <roundel/engine/layout.h>"):
                self.refuses({f"{client}/a.c": line}, f"{client} may use the public API alone")

    def test_an_exception_covers_only_what_it_names_and_must_be_needed(self) -> None:
        self.refuses({"cli/trace/a.c": '#include "low/low.h"'}, "includes src/low/low.h")
        self.refuses({"cli/trace/trace.h": ""}, "cli/trace/ no longer needs its exception")

    def test_a_new_folder_needs_its_place(self) -> None:
        self.refuses({"src/new/a.c": ""}, "src/new is not in the table")


if __name__ == "__main__":
    main()
