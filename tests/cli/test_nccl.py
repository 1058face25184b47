"""roundel-vs-nccl, beside a mock of NCCL that needs no GPU."""

from support import BIN, BRIEFLY, BUILD, FAILED, TEST_BIN, Case, main, table_rows

VERSUS = (BIN / "roundel-vs-nccl", *BRIEFLY)
MOCKED = (*VERSUS, "--device", "cpu-stream", "--library", TEST_BIN / "libmock_nccl.so")


class VersusNccl(Case):
    def test_every_operation_but_the_barrier(self) -> None:
        for ranks_as in ("processes", "threads", "group"):
            with self.subTest(ranks_as):
                out = self.succeeds(*MOCKED, "all", "-n3", "--size", "6K", "--ranks-as", ranks_as)
                self.assertIn("# peer: NCCL 2.34.56\n", out)
                self.assertEqual(len(table_rows(out)), 11)

    def test_types_and_operators_are_translated(self) -> None:
        for kind, op in (("bfloat16", "min"), ("int64", "max"), ("float16", "product")):
            self.succeeds(*MOCKED, "--size", "4K", "--type", kind, "--op", op, "--in-place")

    def test_the_summary_follows_from_the_rows(self) -> None:
        report = self.document(*MOCKED, "--sizes", "8,64K")
        first, second = (row["peer_us"] / row["time_us"] for row in report["results"])
        self.assertAlmostEqual(report["ratio_minimum"] / min(first, second), 1, places=4)
        self.assertAlmostEqual(report["ratio_geometric_mean"] ** 2 / first / second, 1, places=4)

    def test_the_peer_is_checked_too(self) -> None:
        lazy = {"MOCK_NCCL_LAZY": "1"}
        self.fails(FAILED, "wrong result from NCCL 2.34.56", *MOCKED, "--size", "4K", env=lazy)

    def test_bad_libraries(self) -> None:
        self.fails(FAILED, "cannot open", *VERSUS, "--library", self.folder() / "libnccl.so.2")
        self.fails(FAILED, "not an NCCL library", *VERSUS, "--library", BUILD / "lib/libroundel.so")

    def test_bad_command_lines(self) -> None:
        self.refuses_each({"": "--library is needed"}, *VERSUS)
        causes = {
            "--type int16": "no type int16",
            "--type int32 --op xor": "no operator xor",
            "barrier": "NCCL has none",
            "gather --in-place": "in place",
            "--device cpu": "need streams",
        }
        self.refuses_each(causes, *MOCKED)


if __name__ == "__main__":
    main()
