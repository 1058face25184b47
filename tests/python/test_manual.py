"""Runs each Python example of docs/python.md, by the command in its first line."""

import re

from ranks import PYTHON, ROUNDEL, SOURCE, Case, main, need
from test_torch import SETTINGS, TORCHRUN

PROGRAMS = {"python": PYTHON, "roundel": ROUNDEL, "torchrun": TORCHRUN}


class Manual(Case):
    def test_each_example(self):
        need("numpy")
        need("torch")
        manual = (SOURCE / "docs" / "python.md").read_text()
        examples = re.findall(r"^```python\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
        self.assertGreater(len(examples), 5)
        for example in examples:
            *words, name = example.splitlines()[0].removeprefix("# ").split()
            with self.subTest(name):
                (path := self.folder() / name).write_text(example)
                command = [part for word in words for part in PROGRAMS.get(word, [word])]
                self.succeeds(*command, path, env=SETTINGS)


if __name__ == "__main__":
    main()
