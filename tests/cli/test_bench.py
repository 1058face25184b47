"""`roundel bench`. It checks results itself, so success means that they were right."""

from itertools import product

from support import (
    BRIEFLY,
    FAILED,
    REFUSED,
    ROUNDEL,
    TEST_BIN,
    Case,
    has_gpu,
    main,
    table_rows,
)

BENCH = (ROUNDEL, "bench", *BRIEFLY)
FAULTY_BENCH = (TEST_BIN / "roundel-faulty", "bench", *BRIEFLY, "--size", "4K")
RANKS_AS = ("processes", "threads", "group")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3", "float8_e5m2"]

# Bus bandwidth over algorithm bandwidth with 4 ranks, from nccl-tests' PERFORMANCE.md.
BUS_FACTORS = (
    {"all_reduce": 1.5}
    | dict.fromkeys(("reduce", "broadcast", "sendrecv"), 1.0)
    | dict.fromkeys(("all_gather", "all_gather_v", "reduce_scatter", "gather", "scatter"), 0.75)
    | dict.fromkeys(("all_to_all", "all_to_all_v"), 0.75)
)


class BenchCase(Case):
    def operations(self, *options: str) -> set[str]:
        out = self.succeeds(*BENCH, "all", "-n", "3", "--sizes", "20,70K", *options)
        return {row[0] for row in table_rows(out)}

    def check_every_operation(self, *options: str) -> None:
        everything = {*BUS_FACTORS, "barrier"}
        for ranks_as in RANKS_AS:
            with self.subTest(ranks_as):
                chosen = (*options, "--ranks-as", ranks_as)
                self.assertEqual(self.operations(*chosen), everything)
                self.assertEqual(self.operations(*chosen, "--in-place"), everything - {"sendrecv"})

    def check_startup(self, device: str) -> set[str]:
        report = self.document(*BENCH, "startup", "-n", "3", "--size", "1M", "--device", device)
        self.assertEqual((report["format"], report["version"]), ("roundel-startup", 1))
        self.assertEqual([row["rank"] for row in report["results"]], [0, 1, 2])
        for figure in ("comm_create_ms", "host_rss_mib"):
            self.assertEqual(report[figure], max(row[figure] for row in report["results"]))
            self.assertGreater(report[figure], 0)
        return set(report)


class OnTheHost(BenchCase):
    def sizes(self, *options: str) -> list[int]:
        return [int(row[1]) for row in table_rows(self.succeeds(*BENCH, "-n", "1", *options))]

    def test_every_operation(self) -> None:
        self.check_every_operation()

    def test_shared_buffers(self) -> None:
        self.assertIn("all_reduce", self.operations("--memory", "rdl_alloc"))

    def test_every_type_and_operator(self) -> None:
        arithmetic = product(INTEGERS + FLOATS, ("sum", "product", "min", "max", "average"))
        for kind, op in (*arithmetic, *product(("int8", "uint64"), ("and", "or", "xor"))):
            with self.subTest(type=kind, op=op):
                call = ("--type", kind, "--op", op, "--size", "9K", "-n", "5")
                (row,) = table_rows(self.succeeds(*BENCH, "--ranks-as", "group", *call))
                self.assertEqual(row[3:5], [kind, op])

    def test_sizes_as_people_write_them(self) -> None:
        for words in (["64K"], ["64 KiB"], ["64", "KiB"], ["64kb"], ["65536"]):
            self.assertEqual(self.sizes("--size", *words), [65536])
        self.assertEqual(self.sizes("--sizes=1,8,10,1.5K"), [4, 8, 1536])
        self.assertEqual(
            self.sizes("--min", "1K", "--max", "5K", "--factor", "2"), [1024, 2048, 4096]
        )

    def test_bandwidths_follow_nccl_tests(self) -> None:
        report = self.document(*BENCH, ",".join(BUS_FACTORS), "-n", "4", "--size", "64K")
        self.assertEqual((report["format"], report["version"]), ("roundel-bench", 1))
        self.assertEqual(len(report["results"]), len(BUS_FACTORS))
        for row in report["results"]:
            self.assertEqual(row["bytes"], 65536)
            self.assertAlmostEqual(row["algbw_gb_s"] * row["time_us"], 65.536, places=3)
            factor = row["busbw_gb_s"] / row["algbw_gb_s"]
            self.assertAlmostEqual(factor, BUS_FACTORS[row["operation"]], places=4)

    def test_floors_run_where_they_apply(self) -> None:
        """The bare loops are checked, here on either side of their inline data and their chunks."""
        sums = [f"all_reduce:float32:{size}" for size in (56, 60, 131072, 131076, 1000004)]
        floors = dict.fromkeys(sums, ("copy", "loop", "socket"))
        floors_elsewhere = {"all_reduce:bfloat16:64": ("copy",), "barrier:float32:1": ()}
        expected = {**floors, **floors_elsewhere}
        out = self.succeeds(*BENCH, "--cells", ",".join(expected), "--floors", "copy,loop,socket")
        self.assertEqual({row[1]: tuple(row[5::2]) for row in table_rows(out)}, expected)

    def test_a_forced_algorithm_is_reported(self) -> None:
        for algorithm in ("two_shot", "tree"):
            (row,) = table_rows(self.succeeds(*BENCH, "--size", "4K", "--algorithm", algorithm))
            self.assertEqual(row[5], algorithm)

    def test_under_a_launcher(self) -> None:
        launched = (ROUNDEL, "run", "-n", "3", *BENCH, "--size", "8")
        self.assertEqual(self.succeeds(*launched).count("3 ranks"), 1)
        self.fails(REFUSED, "the launcher started 3", *launched, "-n", "2")

    def test_a_wrong_result_is_caught(self) -> None:
        for ranks_as in RANKS_AS[:2]:
            cause = "Roundel on rank 1: in all_reduce of 4096 bytes of float32, element 1023"
            self.fails(FAILED, cause, *FAULTY_BENCH, "--ranks-as", ranks_as)

    def test_startup(self) -> None:
        self.assertIn("idle_cpu_percent", self.check_startup("cpu"))


class InStreamOrder(BenchCase):
    device = ("--device", "cpu-stream")

    def test_every_operation(self) -> None:
        self.check_every_operation(*self.device)

    def test_ways_to_call(self) -> None:
        ways = ("--memory fresh", "--between sync", "--devices 2")
        for way in (*ways, "--ranks-as group --streams separate"):
            with self.subTest(way):
                out = self.succeeds(*BENCH, *self.device, "--sizes", "1K,5M", *way.split())
                self.assertEqual(len(table_rows(out)), 2)

    def test_a_wrong_result_is_caught(self) -> None:
        self.fails(FAILED, "element 1023", *FAULTY_BENCH, *self.device)

    def test_startup(self) -> None:
        self.assertIn("first_stream_ms", self.check_startup("cpu-stream"))


class OnCuda(BenchCase):
    def setUp(self) -> None:
        if not has_gpu():
            self.skipTest("there is no GPU")

    def test_every_operation(self) -> None:
        self.check_every_operation("--device", "cuda")

    def test_ways_to_call(self) -> None:
        for way in ("--memory=fresh", "--memory=pool", "--memory=pinned", "--between=kernel"):
            with self.subTest(way):
                out = self.succeeds(*BENCH, "--device", "cuda", "--sizes", "1K,5M", way)
                self.assertEqual(len(table_rows(out)), 2)

    def test_startup(self) -> None:
        self.assertIn("gpu_mib", self.check_startup("cuda"))


class BadInput(Case):
    def test_bad_command_lines(self) -> None:
        causes = {
            "all_mix": "one of all_reduce,",
            "--type float128": '"float128"',
            "--op xor": "needs an integer",
            "--size 0": '"0"',
            "--size -8": '"-8"',
            "--size 12Q": '"12Q"',
            "--sizes 1,024": "without them",
            "--sizes ,": "empty",
            "--sizes": "needs a value",
            "--size 1T": "this machine has",
            "--min 2M --max 1M": "above --max",
            "--size 8 --max 1M": "either",
            "--factor 1": "from 2",
            "-n 0": "from 1 to 1024",
            "-n 65 --device cpu-stream": "at most 64",
            "--device tpu": "cpu, cpu-stream, cuda",
            "--memory pool": "needs --device cuda",
            "--memory alloc --device cuda": "needs --device cpu",
            "--between kernel": "needs --device cuda",
            "--algorithm quick": '"quick"',
            "--json=yes": "takes no value",
            "sendrecv --in-place": "in place",
            "startup --ranks-as threads": "processes",
            "startup --cells reduce:float32:8": "no --cells",
            "--cells reduce:8": "OPERATION:TYPE:SIZE",
            "--cells all:float32:8": "one operation",
            "--cells reduce:float32:8 --size 8": "goes without",
            "--floors copy": "needs --cells",
            "--cells reduce:float32:8 --floors copy --in-place": "not in place",
            "--cells reduce:float32:8 --floors loop --device cpu-stream": "need --device cpu",
            "--cells reduce:float32:8 --floors switch": "needs --between",
            "--batches 0": "from 1",
        }
        self.refuses_each(causes, *BENCH)

    def test_a_bad_setting(self) -> None:
        self.fails(REFUSED, "ROUNDEL_SLOT", *BENCH, env={"ROUNDEL_SLOT": "3"})

    def test_a_missing_gpu_is_reported_once(self) -> None:
        hidden = {"CUDA_VISIBLE_DEVICES": ""}
        outcome = self.fails(FAILED, "cuda", *BENCH, "--device", "cuda", env=hidden)
        self.assertEqual(outcome.err.count("cannot use --device cuda"), 1)


if __name__ == "__main__":
    main()
