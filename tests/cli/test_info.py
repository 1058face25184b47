"""`roundel info`, and the program's own command line."""

from support import BRIEFLY, FAILED, REFUSED, ROUNDEL, TEST_BIN, Case, main


class Info(Case):
    def test_it_lists_devices_features_and_settings(self) -> None:
        out = self.succeeds(ROUNDEL, "info")
        for line in (r"cpu 0-7 ", r"cuda ", r"vector unit +yes", r"hwloc ", r"timeout = 30min"):
            self.assertRegex(out, rf"\n  {line}")

    def test_it_shows_the_environment_but_not_the_token(self) -> None:
        settings = {"ROUNDEL_TIMEOUT": "5s", "ROUNDEL_TOKEN": "hush"}
        out = self.succeeds(ROUNDEL, "info", env=settings)
        self.assertIn("timeout = 5s", out)
        self.assertNotIn("hush", out)

    def test_a_bad_setting_is_an_error(self) -> None:
        self.fails(FAILED, "ROUNDEL_TIMEOUT", ROUNDEL, "info", env={"ROUNDEL_TIMEOUT": "soon"})

    def test_a_full_disk_is_an_error(self) -> None:
        self.fails(FAILED, "cannot write", "sh", "-c", '"$0" info >/dev/full', ROUNDEL)

    def test_a_build_without_its_libraries_says_so(self) -> None:
        bare = TEST_BIN / "roundel-bare"
        self.assertRegex(self.succeeds(bare, "info"), r"hwloc +no .*\n +jansson +no ")
        self.fails(REFUSED, "jansson", bare, "bench", "--json")
        self.assertIn("all_reduce", self.succeeds(bare, "bench", "--size", "8", *BRIEFLY))


class CommandLine(Case):
    def test_help_and_version(self) -> None:
        self.assertIn("usage: roundel COMMAND", self.succeeds(ROUNDEL, "--help"))
        self.assertRegex(self.succeeds(ROUNDEL, "--version"), r"^roundel \d+\.\d+\.\d+\n$")
        for command in ("run", "bench", "info"):
            self.assertIn(f"usage: roundel {command}", self.succeeds(ROUNDEL, command, "--help"))
            self.assertIn(f"usage: roundel {command}", self.succeeds(ROUNDEL, "help", command))

    def test_bad_command_lines(self) -> None:
        causes = {"": "a command is needed", "walk": '"walk"', "-x": '"-x"', "info all": '"all"'}
        self.refuses_each(causes, ROUNDEL)


if __name__ == "__main__":
    main()
