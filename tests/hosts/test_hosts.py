"""Jobs on several hosts. Run it under `bench/hosts.sh 4`."""

import os
import signal
import time

from jobs import STEPPER, JobCase, Rank, on_host, soon, tcp_sockets, tell
from support import BIN, ROUNDEL, info_says, main

HEARTBEAT_S = 5
# More than the sockets between two ranks can hold.
FLOOD = "sum 8000000"
ANY_INTERFACE = {"ROUNDEL_INTERFACE": ""}


class HostsCase(JobCase):
    def setUp(self) -> None:
        self.job = ANY_INTERFACE | {
            "MASTER_ADDR": "host0",
            "MASTER_PORT": "29500",
            "ROUNDEL_TIMEOUT": "50s",
        }

    def start(self, *hosts: int) -> list[Rank]:
        job = self.job | {"WORLD_SIZE": str(len(hosts))}
        return [
            self.start_rank(job | {"RANK": str(index)}, *on_host(host))
            for index, host in enumerate(hosts)
        ]


class Meeting(HostsCase):
    def check_job(self, ranks: list[Rank], prefix: str) -> None:
        self.all_do(ranks, "join", "sum 100000", "exchange")
        for rank in ranks:
            used = {host[: len(prefix)] for host, _ in tcp_sockets(rank.pid, "established")}
            self.assertEqual(used, {prefix})
        self.all_do(ranks, "invite", "rejoin", "sum 100000", "exchange")

    def test_by_name_or_number_over_ipv4_or_ipv6(self) -> None:
        ways = {"host0": "10.77", "10.77.0.1": "10.77", "host0-v6": "fd77", "[fd77::1]": "fd77"}
        for name, prefix in ways.items():
            with self.subTest(name):
                self.job["MASTER_ADDR"] = name
                self.check_job(self.start(0, 0, 1, 2, 2), prefix)

    def test_data_keeps_to_the_interface_wherever_ranks_meet(self) -> None:
        self.job["ROUNDEL_INTERFACE"] = "fd77::/64"
        ranks = self.start(0, 1, 2)
        self.all_do(ranks, "join", "exchange")
        for host, rank in enumerate(ranks):
            self.assertEqual({name for name, _ in rank.listeners()}, {f"fd77::{host + 1}"})

    def test_a_newcomer_finds_the_job_at_any_of_its_hosts(self) -> None:
        first, *ranks = self.start(0, 1, 2)
        self.all_do([first, *ranks], "join")
        first.tell("leave")
        self.all_do(ranks, "shrink")
        lone = {"ROUNDEL_JOIN": "on", "ROUNDEL_RENDEZVOUS": "host2:29500"} | ANY_INTERFACE
        newcomer = self.start_rank(lone, *on_host(3))
        newcomer.tell("join")
        self.all_do(ranks, "grow")
        self.all_say_ok([newcomer])
        self.all_do([*ranks, newcomer], "size 3", "exchange")

    def test_a_host_whose_own_name_means_loopback(self) -> None:
        # Debian's installer writes such a line.
        names = self.folder() / "hosts"
        names.write_text("127.0.1.1 host0\n")
        misled = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"')
        ranks = [
            self.start_rank(self.job | {"WORLD_SIZE": "4", "RANK": str(index)}, *wrapper)
            for index, wrapper in enumerate([(*misled, names)] * 2 + [on_host(1), on_host(2)])
        ]
        self.all_do(ranks, "join", "sum 100000", "exchange")

    def test_an_address_that_leads_nowhere(self) -> None:
        self.job |= {"WORLD_SIZE": "2", "RANK": "1", "ROUNDEL_TIMEOUT": "500ms"}
        # No such host on this network; no route to that network; no such name.
        for name in ("10.77.0.200", "10.78.0.1", "nonesuch.invalid"):
            rank = self.start_rank(self.job | {"MASTER_ADDR": name})
            rank.tell("join")
            self.all_fail([rank], name)

    def test_shared_memory_alone_cannot_span_hosts(self) -> None:
        self.job["ROUNDEL_TRANSPORT"] = "shm"
        ranks = self.start(0, 1)
        tell(ranks, "join")
        self.all_fail(ranks, "shm")

    def test_roundel_run(self) -> None:
        line = (ROUNDEL, "run", "-n", "2", "--nnodes", "3", "--rendezvous", "host0:2000")
        program = BIN / "example-all-reduce"
        env = ANY_INTERFACE | {"ROUNDEL_TOKEN": "ours"}
        launchers = [
            self.spawn(*on_host(host, *line, f"--node-rank={host}", program), env=env)
            for host in range(3)
        ]
        for launcher in launchers:
            self.assertEqual(launcher.communicate()[0].count(b"add up to 15\n"), 2)
            self.assertEqual(launcher.returncode, 0)


class OneHost(JobCase):
    def launch(self, env: dict[str, str]) -> list[Rank]:
        """Two ranks under `roundel run`, each of which talks through pipes of its own."""
        folder = self.folder()
        for name in ("in0", "in1", "out0", "out1"):
            os.mkfifo(folder / name)
        script = 'exec <"$0/in$RANK" >"$0/out$RANK"; echo $$; exec "$1"'
        self.spawn(ROUNDEL, "run", "-n", "2", "sh", "-c", script, folder, STEPPER, env=env)
        ranks = []
        for index in range(2):
            orders, answers = (
                (folder / f"in{index}").open("wb", 0),
                (folder / f"out{index}").open("rb", 0),
            )
            self.addCleanup(orders.close)
            self.addCleanup(answers.close)
            ranks.append(Rank(int(answers.readline()), orders, answers))
        return ranks

    def listening_on(self, env: dict[str, str], network: bool) -> set[str]:
        """Looks while rank 0 waits for rank 1, and while the job runs."""
        ranks = self.launch(env)
        seen = []
        for step in ("join", "rejoin"):
            ranks[0].tell(step)
            if network:
                soon(ranks[0].listeners)
            time.sleep(0.1)
            seen += ranks[0].listeners()
            ranks[1].tell(step)
            self.all_say_ok(ranks)
            self.all_do(ranks, "invite", "exchange")
            seen += ranks[0].listeners() + ranks[1].listeners()
        return {host for host, _ in seen}

    def test_nothing_listens_in_public(self) -> None:
        cluster = {"ROUNDEL_INTERFACE": "eth0", "ROUNDEL_RENDEZVOUS": "host0"}
        self.assertEqual(self.listening_on(ANY_INTERFACE, False), set())
        self.assertLessEqual(self.listening_on(cluster, False), {"127.0.0.1"})
        for transport in ("tcp", "fabric"):
            for profile in (ANY_INTERFACE, cluster):
                with self.subTest(transport, profile=profile):
                    if not info_says(f"transport {transport} +yes"):
                        self.skipTest(f"this build lacks {transport}")
                    env = profile | {"ROUNDEL_TRANSPORT": transport}
                    self.assertEqual(self.listening_on(env, True), {"127.0.0.1"})


class Endings(HostsCase):
    def test_a_tiny_dev_shm_is_no_obstacle(self) -> None:
        script = 'mount -t tmpfs -o size=4k tiny /dev/shm && "$@" && ls -A /dev/shm'
        rank = ("sh", "-c", 'printf "join\\nsum 4000000\\n" | "$0"', STEPPER)
        job = (ROUNDEL, "run", "-n", "3", *rank)
        out = self.succeeds("unshare", "--mount", "sh", "-c", script, "sh", *job)
        self.assertEqual(out.split(), ["ok"] * 6)

    def test_news_goes_round_ranks_that_have_left_or_stopped(self) -> None:
        ranks = self.start(0, 1, 2, 3, 0, 1)
        self.all_do(ranks, "join", "sum 1")
        self.all_do(ranks[:1], "leave")
        os.kill(ranks[2].pid, signal.SIGSTOP)
        os.kill(ranks[1].pid, signal.SIGKILL)
        tell(ranks[3:], "watch")
        self.all_fail(ranks[3:], "rank 1 .* died")

    def test_a_rank_stays_until_its_last_bytes_have_arrived(self) -> None:
        root, late = ranks = self.start(0, 1)
        self.all_do(ranks, "join", "sum 1")
        tell([root], "share")
        tell([root], "leave")
        time.sleep(0.3)
        answers = [] if root.is_silent() else [root.answer()]
        self.assertTrue(root.is_silent(), "it left with its bytes still on its own host")
        self.all_do([late], "share")
        answers += [root.answer() for _ in range(2 - len(answers))]
        self.assertEqual(answers, ["ok", "ok"])

    def test_two_jobs_with_one_port_and_two_tokens(self) -> None:
        jobs = []
        for token in ("one", "other"):
            self.job["ROUNDEL_TOKEN"] = token
            jobs.append(self.start(0, 1))
            jobs[-1][0].tell("join")
            soon(lambda: len(jobs[-1][0].listeners()) == 3)
        for ranks in jobs:
            ranks[1].tell("join")
            self.all_say_ok(ranks)
            self.all_do(ranks, "exchange")


class Silence(HostsCase):
    """Each test runs jobs side by side, to sit out the heartbeat only once."""

    def running(self, settings: dict[str, str], *hosts: int) -> list[Rank]:
        self.job |= {"ROUNDEL_HEARTBEAT": f"{HEARTBEAT_S}s", "ROUNDEL_TLS": "off"} | settings
        self.job["MASTER_PORT"] = str(int(self.job["MASTER_PORT"]) + 10)
        ranks = self.start(*hosts)
        self.all_do(ranks, "join", FLOOD)
        return ranks

    def test_a_cut_link_is_found_within_the_heartbeat(self) -> None:
        jobs = {
            "watch": self.running({}, 0, 1, 3),
            "sum 1": self.running({"ROUNDEL_TLS": "on"}, 0, 1, 3),
            FLOOD: self.running({}, 0, 1, 3),
        }
        # Host 3 still has its carrier, and hears nothing.
        port = ("ip", "-n", "switch", "link", "set", "port3")
        self.addCleanup(self.succeeds, *port, "master", "bridge0")
        self.succeeds(*port, "nomaster")
        cut = time.monotonic()
        for step, ranks in jobs.items():
            tell(ranks, step)
        for ranks in jobs.values():
            self.all_fail(ranks[:2], "rank 2")
            self.all_fail(ranks[2:], "rank [01]")
        self.assertLessEqual(time.monotonic() - cut, HEARTBEAT_S)

    def test_at_most_one_side_of_a_cut_goes_on(self) -> None:
        quick = {"ROUNDEL_SHRINK_TIMEOUT": "2s"}
        uneven = self.running(quick, 0, 3, 3)
        halves = self.running(quick, 0, 1, 3, 3)
        late = self.running(quick, 0, 1, 3)
        port = ("ip", "-n", "switch", "link", "set", "port3")
        self.addCleanup(self.succeeds, *port, "master", "bridge0")
        self.succeeds(*port, "nomaster")
        tell(uneven + halves + late[:2], "shrink")
        self.all_fail(uneven[:1] + halves, "no majority")
        for majority in (uneven[1:], late[:2]):
            self.all_say_ok(majority)
            self.all_do(majority, "size 2", "sum 1000")
        # The others have long destroyed the communicator, and must not pass for dead.
        self.succeeds(*port, "master", "bridge0")
        for host in range(4):
            self.succeeds("ip", "-n", f"host{host}", "neigh", "flush", "all")
        late[2].tell("shrink")
        self.all_fail(late[2:], "no majority")
        self.all_do(late[:2], "sum 1000")

    def test_the_host_of_a_rank_that_has_left_may_vanish(self) -> None:
        ranks = self.running({}, 0, 1, 3)
        self.all_do(ranks[2:], "leave")
        port = ("ip", "-n", "switch", "link", "set", "port3")
        self.addCleanup(self.succeeds, *port, "master", "bridge0")
        self.succeeds(*port, "nomaster")
        tell(ranks[:2], "watch")
        time.sleep(1.5 * HEARTBEAT_S)
        self.assertEqual([rank.answer() for rank in ranks[:2] if not rank.is_silent()], [])

    def test_a_stopped_or_slow_rank_is_not_dead(self) -> None:
        jobs = [self.running(tls, 0, 1, 2) for tls in ({}, {"ROUNDEL_TLS": "on"}, {})]
        stopped, slow = [jobs[0][0], jobs[1][2]], jobs[2][1]
        others = [rank for ranks in jobs for rank in ranks if rank is not slow]
        for rank in stopped:
            os.kill(rank.pid, signal.SIGSTOP)
        tell(others, FLOOD)
        time.sleep(2.5 * HEARTBEAT_S)
        self.assertEqual([rank.answer() for rank in others if not rank.is_silent()], [])
        for rank in stopped:
            os.kill(rank.pid, signal.SIGCONT)
        slow.tell(FLOOD)
        self.all_say_ok([*others, slow])


if __name__ == "__main__":
    main()
