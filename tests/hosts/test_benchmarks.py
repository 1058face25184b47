"""The benchmarks that cross a network, which make their own hosts."""

import importlib.util
import math
import sys
from typing import Any

from support import BRIEFLY, BUILD, REFUSED, ROUNDEL, SKIPPED, SOURCE, Case, Word, main, run

BENCH = SOURCE / "bench"
COMPARE = (sys.executable, "-B", BENCH / "compare.py", "--build", BUILD)


class OnHosts(Case):
    def need(self, *probe: Word) -> None:
        outcome = run(*probe, "true")
        if outcome.status == SKIPPED:
            self.skipTest(outcome.err)


class Scale(OnHosts):
    def start_up(self, hosts: int, ranks: int) -> Any:
        """The benchmark checks every element of every result."""
        self.need(BENCH / "hosts.sh", "1")
        job = (BENCH / "on_all_hosts.sh", str(hosts), str(ranks))
        report = self.document(*job, ROUNDEL, "bench", "startup", "all_reduce", "--size", "256K")
        self.assertEqual(len(report["results"]), hosts * ranks)
        print({name: report[name] for name in ("comm_create_ms", "host_pss_mib", "sockets")})
        return report

    def test_256_ranks_on_16_hosts(self) -> None:
        self.assertLessEqual(self.start_up(16, 16)["host_pss_mib"], 32)

    def test_sockets_grow_with_the_logarithm_of_the_job(self) -> None:
        few, many = (self.start_up(hosts, 1)["sockets"] for hosts in (8, 64))
        self.assertGreater(few, 0)
        self.assertLessEqual(many / few, math.log(64) / math.log(8))


class Delay(OnHosts):
    def test_a_call_takes_at_least_the_delay(self) -> None:
        delayed = (BENCH / "with_delay.sh", "5ms")
        self.need(*delayed)
        bench = (ROUNDEL, "bench", "--sizes", "8,1M", *BRIEFLY)
        report = self.document(*delayed, "env", "ROUNDEL_TRANSPORT=tcp", *bench)
        self.assertGreaterEqual(min(row["time_us"] for row in report["results"]), 5000)

    def test_bad_command_lines(self) -> None:
        self.refuses_each({"1ms": "usage", "soon true": '"soon"'}, BENCH / "with_delay.sh")
        self.refuses_each({"2": "usage", "many true": "from 1 to 250"}, BENCH / "hosts.sh")
        self.fails(REFUSED, "usage", BENCH / "on_all_hosts.sh", "2", "2")


class Gloo(Case):
    def test_both_are_measured(self) -> None:
        if importlib.util.find_spec("torch") is None:
            self.skipTest("this Python has no torch")
        chosen = ("gloo-tcp", "--sizes", "8, 64 KiB", "--out", self.folder())
        out = self.succeeds(*COMPARE, *chosen, "--seconds", "0", "--table", "--no-plots")
        self.assertRegex(out, "all_to_all 64 KiB .* Gloo of PyTorch")


if __name__ == "__main__":
    main()
