"""Unmodified XGBoost with Roundel's server, and Roundel's client with XGBoost's. Runs under
bench/hosts.sh, since XGBoost's server listens on every interface."""

import json
import sys
from pathlib import Path

import federation
import support
from federation import XGBOOST_PYTHON, XGBOOST_ROLES, Identity, Server, worker_variables
from rig import RANK, Authority, FederatedCase
from support import SOURCE, TEST_BIN

DATA = XGBOOST_PYTHON.parents[1] / "breast_cancer.csv"
TRAIN = SOURCE / "examples" / "federated" / "site_trainer.py"
STOCK_RANK = (*XGBOOST_ROLES, "rank")
SITES = 3


class WithXgboost(FederatedCase):
    def their_server(self, size: int, identity: Identity | None = None) -> Server:
        server = federation.xgboost_server(size, identity)
        self.addCleanup(server.close)
        return server

    def identities(self) -> tuple[Identity, list[Identity]]:
        authority = Authority(self.folder())
        return authority.issue("localhost"), [authority.issue(f"site{r}") for r in range(SITES)]

    def deal(self, by_columns: bool) -> tuple[list[Path], list[float]]:
        """Each site's file, and the labels in the order of the predictions."""
        rows = [line.split(",") for line in DATA.read_text().splitlines()[1:]]
        if by_columns:
            shares = [
                [row[10 * r : 10 * r + 10] + row[30:] * (r == 0) for row in rows]
                for r in range(SITES)
            ]
        else:
            shares = [rows[r::SITES] for r in range(SITES)]
        files = [self.folder() / "site.csv" for _ in shares]
        for file, share in zip(files, shares, strict=True):
            file.write_text("heading\n" + "".join(",".join(row) + "\n" for row in share))
        labelled = [shares[0]] * SITES if by_columns else shares
        return files, [float(row[-1]) for share in labelled for row in share]

    def train(self, port: int, by_columns: bool, sites: list[Identity] | None) -> list[float]:
        files, labels = self.deal(by_columns)
        workers = [
            self.start_worker(
                worker_variables(f"localhost:{port}", rank, SITES, sites[rank] if sites else None)
                | {"OMP_NUM_THREADS": "1"},
                (
                    XGBOOST_PYTHON,
                    TRAIN,
                    file,
                    file.with_suffix(".json"),
                    *["--columns"] * by_columns,
                ),
            )
            for rank, file in enumerate(files)
        ]
        lines = [out.splitlines()[-1] for out in self.all_succeed(workers)]
        predictions = [float(word) for line in lines for word in line.split()]
        right = [round(p) == label for p, label in zip(predictions, labels, strict=True)]
        self.assertGreater(sum(right) / len(right), 0.97)
        return predictions

    def check_training(self, by_columns: bool) -> None:
        expected = self.train(self.their_server(SITES).port, by_columns, None)
        own, sites = self.identities()
        self.serve(SITES)
        plain = self.train(self.server.port, by_columns, None)
        self.serve(SITES, "--rank-names", "site0,site1,site2", identity=own)
        self.assertEqual(self.train(self.server.port, by_columns, sites), plain)
        # XGBoost's server adds doubles in the order of arrival.
        worst = max(abs(a - b) for a, b in zip(plain, expected, strict=True))
        print(f"the largest difference is {worst}", file=sys.stderr)
        self.assertLess(worst, 1e-6)

    def test_training_split_by_rows(self) -> None:
        self.check_training(by_columns=False)

    def test_training_split_by_columns(self) -> None:
        self.check_training(by_columns=True)

    def test_both_clients_in_one_job_with_one_self_signed_certificate(self) -> None:
        certificate, key = Authority(self.folder()).make("localhost", "-x509")
        shared = Identity(certificate, key, certificate)
        self.serve(2, identity=shared)
        address = f"localhost:{self.server.port}"
        self.all_succeed(
            [
                self.start_worker(worker_variables(address, rank, 2, shared), command, "5000000 2")
                for rank, command in enumerate((STOCK_RANK, (RANK,)))
            ]
        )

    def test_xgboost_hears_which_worker_has_died(self) -> None:
        self.serve(2, "--grace", "100ms")
        workers = [
            self.start_worker(
                worker_variables(self.server.address, rank, 2), command, "8 999999999"
            )
            for rank, command in enumerate((STOCK_RANK, STOCK_RANK))
        ]
        self.await_log("has started")
        workers[1].kill()
        self.assertIn("rank 1 is lost", self.outcome(workers[0]).err)

    def test_our_client_keeps_the_bits_with_their_server(self) -> None:
        for name, size in (("every_call/host/processes/3", 3), ("every_call/cpu/processes/3", 3)):
            env = {"ROUNDEL_SERVER": self.their_server(size).address}
            self.succeeds(TEST_BIN / "federated_client", f"federated.{name}", env=env)

    def test_our_client_with_their_server_over_tls(self) -> None:
        own, sites = self.identities()
        server = self.their_server(SITES, own)
        workers = [
            self.start_worker(
                worker_variables(f"localhost:{server.port}", rank, SITES, site), work="9000000 2"
            )
            for rank, site in enumerate(sites)
        ]
        for worker in workers:
            assert worker.stdout
            self.assertTrue(worker.stdout.readline())
        server.process.kill()
        print(8, 1, file=workers[0].stdin, flush=True)
        self.assertIn("only Roundel's server can take a call twice", self.outcome(workers[0]).err)

    def test_the_benchmark_runs(self) -> None:
        script = SOURCE / "bench" / "compare_federated.py"
        options = ("--build", support.BUILD, "-n", "2", "--bytes", "2097152", "--json")
        results = json.loads(self.succeeds(sys.executable, "-B", script, *options))["results"]
        self.assertEqual([row["bytes"] for row in results], [2097152])


if __name__ == "__main__":
    if not DATA.exists():
        print("skipped: XGBoost is not installed; run .ci/xgboost")
        sys.exit(support.SKIPPED)
    support.main()
