"""The installed tree and the Debian package, as users meet them: away from the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import BUILD, SOURCE, Case, Word, main, run

HERE = Path(__file__).resolve().parent
STRICTLY = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
C_SAYS = "there are 4 ranks, and their numbers add up to 6"
CXX_SAYS = "twice the ranks' numbers add up to 12"


def defined_names(*arguments: Word) -> set[str]:
    listed = run("nm", "--defined-only", "--extern-only", *arguments).out
    return set(re.findall(r"^\w+ \w (\S+)$", listed, re.MULTILINE))


class TreeCase(Case):
    prefix: Path

    def runs_on_four_ranks(self, program: Path, says: str, *options: str) -> None:
        out = self.succeeds(self.prefix / "bin/roundel", "run", "-n", "4", *options, program)
        self.assertEqual(sorted(out.splitlines()), [f"rank {r}: {says}" for r in range(4)])

    def check_drop_in(self) -> None:
        roundel = self.prefix / "bin/roundel"
        maps = self.succeeds(roundel, "run", "--nccl", "cat", "/proc/self/maps")
        loaded = set(re.findall(r" (/.*/lib(?:nccl|roundel)\.so.*)", maps))
        self.assertEqual(len(loaded), 2, maps)
        for library in loaded:
            self.assertIn(self.prefix, Path(library).parents)


class Installed(TreeCase):
    lib: Path

    @classmethod
    def setUpClass(cls) -> None:
        made = tempfile.TemporaryDirectory()
        cls.addClassCleanup(made.cleanup)
        first = Path(made.name).resolve() / "first"
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", first], check=True, stdout=subprocess.DEVNULL
        )
        cls.prefix = first.rename(first.with_name("moved here"))
        cls.lib = next(cls.prefix.rglob("libroundel.a")).parent

    def project(self, name: str) -> Path:
        folder = self.folder()
        shutil.copytree(SOURCE / "examples", folder, dirs_exist_ok=True)
        shutil.copytree(HERE / name, folder, dirs_exist_ok=True)
        return folder

    def check_program(self, program: Path, says: str) -> None:
        needs = self.succeeds("readelf", "--dynamic", program)
        self.assertEqual("[libroundel.so.0]" in needs, program.name == "shared")
        self.runs_on_four_ranks(program, says)

    def build_by_cmake(self, name: str, says: str) -> Path:
        folder = self.project(name)
        build = folder / "build"
        self.succeeds("cmake", "-S", folder, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.succeeds("cmake", "--build", build)
        for kind in ("shared", "static"):
            self.check_program(build / kind, says)
        return build

    def pkg_config(self, *options: str) -> list[str]:
        path = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}
        return shlex.split(self.succeeds("pkg-config", *options, "roundel", env=path))

    def build_by_pkg_config(self, compiler: str, source: Path, says: str) -> None:
        ways = {
            "shared": [*self.pkg_config("--libs"), f"-Wl,-rpath,{self.lib}"],
            "static": [
                "-l:libroundel.a",
                "-Wl,--as-needed",
                *self.pkg_config("--static", "--libs"),
            ],
        }
        for kind, libraries in ways.items():
            program = source.with_name(kind)
            flags = (*STRICTLY, *self.pkg_config("--cflags"))
            self.succeeds(compiler, *flags, source, "-o", program, *libraries)
            self.check_program(program, says)

    def test_c_by_cmake(self) -> None:
        build = self.build_by_cmake("c", C_SAYS)
        self.succeeds(build / "scoring", env={"CUDA_VISIBLE_DEVICES": ""})
        said = self.succeeds("cmake", "--build", build, "--target", "version")
        self.assertIn(f"roundel {self.pkg_config('--modversion')[0]}\n", said)

    def test_cxx_by_cmake(self) -> None:
        self.build_by_cmake("cxx", CXX_SAYS)

    def test_c_by_pkg_config(self) -> None:
        self.build_by_pkg_config("cc", self.project("c") / "all_reduce.c", C_SAYS)

    def test_cxx_by_pkg_config(self) -> None:
        self.build_by_pkg_config("c++", self.project("cxx") / "main.cpp", CXX_SAYS)

    def test_each_header_stands_alone(self) -> None:
        headers = sorted((self.prefix / "include/roundel").glob("*.h"))
        self.assertGreaterEqual(len(headers), 3)
        check = ("-fsyntax-only", *STRICTLY, *self.pkg_config("--cflags"))
        for header in headers:
            for language, standard in (("c", "c11"), ("c++", "c++11"), ("c++", "c++20")):
                text = f"#include <roundel/{header.name}>\n"
                self.succeeds("cc", *check, f"-std={standard}", "-x", language, "-", stdin=text)

    def test_the_static_library_has_only_the_public_names(self) -> None:
        public = defined_names("--dynamic", self.lib / "libroundel.so")
        self.assertIn("rdl_all_reduce", public)
        self.assertEqual(defined_names(self.lib / "libroundel.a"), public)

    def test_libraries_are_versioned(self) -> None:
        version = self.pkg_config("--modversion")[0]
        self.assertEqual(os.readlink(self.lib / "libroundel.so"), "libroundel.so.0")
        self.assertEqual(os.readlink(self.lib / "libroundel.so.0"), f"libroundel.so.{version}")

    def test_cmake_refuses_a_later_version(self) -> None:
        folder = self.folder()
        (folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.20)\nproject(user NONE)\n"
            "find_package(roundel 99 REQUIRED)\n"
        )
        where = f"-Droundel_DIR={self.lib}/cmake/roundel"
        self.fails(1, "but not accepted", "cmake", "-S", folder, "-B", folder / "build", where)

    def test_the_drop_in_comes_from_the_tree(self) -> None:
        self.check_drop_in()

    def test_nothing_refers_to_the_checkout(self) -> None:
        for path in (*self.lib.rglob("*.cmake"), *self.lib.rglob("*.pc")):
            self.assertNotIn(str(SOURCE), path.read_text(), path)
        for path in (self.prefix / "bin/roundel", *self.lib.rglob("*.so")):
            self.assertNotRegex(self.succeeds("readelf", "--dynamic", path), r"path: \[(.*:)?/")


class Debian(TreeCase):
    def test_the_package_holds_a_tree_that_works(self) -> None:
        if not Path("/etc/debian_version").exists():
            self.skipTest("this is not Debian")
        folder = self.folder().resolve()
        self.addCleanup(os.umask, os.umask(0o022))
        self.succeeds("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
        [package] = folder.glob("roundel_*.deb")
        self.succeeds("dpkg-deb", "--raw-extract", package, folder / "root")
        self.prefix = folder / "root/usr"

        for pattern in (
            "include/roundel/engine/kernel.h",
            "lib*/**/libroundel.a",
            "lib*/**/cmake/roundel/roundel-config.cmake",
            "lib*/**/pkgconfig/roundel.pc",
            "lib*/**/roundel/libnccl.so",
            "lib*/**/roundel/librccl.so.1",
            "lib*/**/roundel/yield/libroundel-yield.so",
            "share/bash-completion/completions/roundel.bash",
            "share/doc/roundel/LICENSE",
            "share/man/man1/roundel.1",
            "share/zsh/vendor-completions/_roundel",
        ):
            self.assertEqual(len(list(self.prefix.glob(pattern))), 1, pattern)
        for line in self.succeeds("dpkg-deb", "--contents", package).splitlines():
            self.assertRegex(line, r"^(l.{9}|.rw.r-.r-.) root/root .* \./usr/")
        self.assertIn("libc6 (>=", self.succeeds("dpkg-deb", "--field", package, "Depends"))
        self.assertIn("ldconfig", (folder / "root/DEBIAN/postinst").read_text())
        self.check_drop_in()
        self.succeeds(self.prefix / "bin/roundel", "bench", "-n", "4", "--sizes=8", "--time=0")


if __name__ == "__main__":
    main()
