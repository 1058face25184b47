"""The manual page and the completions, against the options that the commands really read."""

import os
import pty
import re
import select
import shutil
import subprocess

from support import BUILD, PATIENCE_S, ROUNDEL, SOURCE, Case, environment, main, program, run

MADE = BUILD / "packaging/help"
# Other launchers' names for our options, and other spellings, which the help leaves out.
ALIASES = {"--rdzv-endpoint", "--operation", "-h"}

COMPLETIONS = {
    "roundel be": "roundel bench",
    "roundel bench all_to_all_": "roundel bench all_to_all_v",
    "roundel bench sta": "roundel bench startup",
    "roundel bench --json --type bf": "roundel bench --json --type bfloat16",
    "roundel bench --op=x": "roundel bench --op=xor",
    "roundel run -n 4 --bind no": "roundel run -n 4 --bind none",
    "roundel run --rendezvous a:1 --ncc": "roundel run --rendezvous a:1 --nccl",
    "roundel run -n 4 ./a_pro": "roundel run -n 4 ./a_program",
    "roundel run --nccl ./a_program a_fi": "roundel run --nccl ./a_program a_file",
    "roundel run ./a_program --ncc": "roundel run ./a_program --ncc",
}

COMPLETE_IN_BASH = """
    compopt() { :; }
    source "$0"
    COMP_WORDS=(roundel "$@") COMP_CWORD=$#
    _roundel roundel "${!#}"
    printf '%s\n' "${COMPREPLY[@]}"
"""


def offered(*words: str) -> list[str]:
    return run("bash", "-c", COMPLETE_IN_BASH, MADE / "roundel.bash", *words).out.split()


def options_in_the_source() -> set[str]:
    text = "".join(path.read_text() for path in (SOURCE / "cli").rglob("*.c"))
    names = re.findall(r'\bargs_\w+\(&?line, "([\w-]+)"', text)
    return {("-" if len(name) == 1 else "--") + name for name in names}


class Options(Case):
    def test_every_option_is_offered_and_in_the_manual(self) -> None:
        real = options_in_the_source() - ALIASES
        self.assertIn("--nccl", real)
        known = {flag for command in offered("") for flag in offered(command, "-")}
        self.assertEqual(real - known - set(offered("-")), set())
        manual = (MADE / "roundel.1").read_text().replace("\\-", "-")
        self.assertEqual(real - set(re.findall(r"--?[\w-]+", manual)), set())

    def test_every_offer_is_understood(self) -> None:
        for command in offered(""):
            self.succeeds(ROUNDEL, command, "--help")
            for flag in offered(command, "-"):
                complaint = run(ROUNDEL, command, flag, "--help").err
                self.assertNotIn("no option", complaint)
                if "needs a value" in complaint:
                    for value in offered(command, flag, ""):
                        self.succeeds(ROUNDEL, command, flag, value, "--help")

    def test_the_manual_is_valid_and_has_the_settings(self) -> None:
        page = run(program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", MADE / "roundel.1")
        self.assertEqual((page.status, page.err), (0, ""))
        self.assertRegex(page.out, r"--grace TIME\s+how long ranks may go on")
        self.assertRegex(page.out, r"ROUNDEL_HEARTBEAT\s+how soon .* \(30s\)")
        for variable in re.findall(r"\[(ROUNDEL_\w+)\]", self.succeeds(ROUNDEL, "info")):
            self.assertIn(variable, page.out)


class Shells(Case):
    """Real shells on a terminal, which get a line, a tab, and keys that print what came of it."""

    def read_until(self, terminal: int, pattern: str) -> str:
        seen = ""
        while not (found := re.search(pattern, seen)):
            self.assertTrue(select.select([terminal], [], [], PATIENCE_S)[0], seen)
            seen += os.read(terminal, 4096).decode(errors="replace")
        return found[1]

    def check_lines(self, start_up: str, *shell: str) -> None:
        home = self.folder()
        (home / "a_file").touch()
        (home / "a_program").touch(0o755)
        (home / ".zshrc").write_text(f"PS1='ready> '\n{start_up}\n")
        shutil.copy(MADE / "_roundel", home)
        terminal, far_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        settings = environment({"HOME": str(home), "ZDOTDIR": str(home), "TERM": "vt100"})
        process = subprocess.Popen(
            ["setsid", "--ctty", *shell],
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            cwd=home,
            env=settings,
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        os.close(far_end)
        self.read_until(terminal, "(ready> )")
        for typed, completed in COMPLETIONS.items():
            os.write(terminal, f"{typed}\t\x01echo $((6*7)): \n".encode())
            got = self.read_until(terminal, r"42: (.*)\r\n(?s:.*)ready> ")
            self.assertEqual(got.strip(), completed)

    def test_bash(self) -> None:
        start_up = f"set -o emacs; source '{MADE}/roundel.bash'"
        self.check_lines(start_up, "bash", "--rcfile", ".zshrc", "-i")

    def test_zsh(self) -> None:
        start_up = "bindkey -e; fpath+=(~); autoload compinit; compinit -u -D"
        self.check_lines(start_up, program("zsh"), "--no-globalrcs", "-i")


if __name__ == "__main__":
    main()
