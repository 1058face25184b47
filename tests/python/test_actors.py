"""Actors, with handlers that are compiled as the tests run."""

import signal
import struct
from array import array

from ranks import PATIENCE_S, Processes, main, need_gpu

import roundel
from roundel.actors import Runtime

SOURCE = """
#include <roundel/handler.h>

/* The tag says what to do with the message. */
RDL_HANDLER(serve, turn)
{
    int64_t *total = (int64_t *)turn->state, *words = (int64_t *)turn->data;
    uint32_t order = turn->tag;
    if (order == 3)
        return 42;
    if (order == 4 && !rdl_turn_all_reduce(turn, words, 1, RDL_INT64, RDL_SUM))
        return 1;
    if (!rdl_turn_leads(turn))
        return 0;
    if (order == 2) {
        words[turn->bytes / 8 - 1] *= FACTOR;
        rdl_turn_reply_reference(turn, words, turn->bytes);
        return 0;
    }
    *total += words[0];
    turn->tag = order == 1 ? 0 : order;
    if (order == 1)
        rdl_turn_send(turn, 0, total, sizeof *total);
    else
        rdl_turn_reply(turn, total, sizeof *total);
    return 0;
}
"""
ONWARD, IN_PLACE, FAIL, TOGETHER = 1, 2, 3, 4

# Version 1, of actor "a" with the state 6, a reply of 6 with the tag 9, and a message of 2.
OLD_CHECKPOINT = """
52444c4143544f5201000000000000007001000000000000c9a580c9cfe47a8801000000000000000200000000000000
000000000000000061000000000000000000000000000000000000000000000000000000000000000000000000000000
000000000000000000000000000000000000000000000000080000000000000001000000000000000000000000000000
020000000000000006000000000000000000000000000000000000000000000000000000000000000000000000000000
000000000000000000000000000000000000000000000000000000000000000008000000000000000100000000000000
020000000000000000000000000000000800000000000000000000000000000002000000000000000000000000000000
000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000
000000000000000009000000000000000100000000000000010000000000000000000000000000000800000009000000
00000000080000000600000000000000
"""


def word(number):
    return struct.pack("q", number)


class OnCpu(Processes):
    backend = "cpu"

    @classmethod
    def setUpClass(cls):
        cls.runtime = Runtime(cls.backend)
        cls.addClassCleanup(cls.runtime.close)
        cls.handler = cls.runtime.compile("serve", SOURCE, ["-DFACTOR=3"])

    def tearDown(self):
        while actors := self.runtime.actors():
            actors[0].destroy()

    def launch(self, name="a", state=0, **options):
        return self.runtime.launch(name, self.handler, state=word(state), **options)

    def test_calls_and_state(self):
        actor = self.launch(state=100)
        reply = actor.call(array("q", [5]), tag=9, stamped=True)
        self.assertEqual((reply.data, reply.tag, reply.reference), (word(105), 9, None))
        self.assertGreater(reply.stamp, 0)
        actor.write_state(word(7))
        self.assertEqual(actor.call(word(1)).data, word(8))
        self.assertEqual((actor.read_state(), actor.read_state(4, 2)), (word(8), b"\0\0"))
        self.assertEqual(self.runtime.find("a"), actor)

    def test_batches_and_replies_out_of_turn(self):
        actor = self.launch()
        ids = actor.send_batch(word(1) for _ in range(100))
        self.assertEqual(actor.receive(ids[50]).data, word(51))
        replies = []
        while len(replies) < 99:
            replies += actor.receive_batch(16)
        self.assertEqual([reply.id for reply in replies], ids[:50] + ids[51:])
        self.assertRaises(TimeoutError, actor.receive, timeout=0)

    def test_a_full_queue_says_what_was_sent(self):
        actor = self.launch(active=False, queue_capacity=4)
        with self.assertRaisesRegex(TimeoutError, "full") as raised:
            actor.send_batch([word(1)] * 6, timeout=0.15)
        self.assertEqual((len(raised.exception.sent), actor.info().waiting), (4, 4))
        actor.activate()
        self.assertEqual(actor.terminate(), 0)
        self.assertEqual((actor.info().state, actor.read_state()), ("terminated", word(4)))
        self.assertGreaterEqual(self.runtime.metrics().processed, 4)

    def test_references(self):
        values = roundel.array(array("q", range(1000)), self.runtime.device)
        reply = self.launch().call(values, tag=IN_PLACE, by_reference=True)
        self.assertEqual(reply.reference, (values.address, 8000))
        self.assertEqual(values.tolist()[-2:], [998, 2997])
        self.runtime.release(values)
        self.assertEqual(self.runtime._lent, {})

    def test_connections_and_topics(self):
        head, middle, left, right = (self.launch(name, 10) for name in "hmlr")
        topic = self.runtime.topic("news")
        head.connect(middle)
        head.send(word(1), tag=ONWARD)
        self.assertEqual(middle.receive().data, word(21))
        topic.subscribe(left)
        topic.subscribe(right)
        middle.connect(topic)
        middle.send(word(1), tag=ONWARD)
        self.assertEqual([each.receive().data for each in (left, right)], [word(32)] * 2)
        topic.unsubscribe(left)
        self.assertEqual(right.receive(topic.publish(word(1))).data, word(33))
        self.assertEqual(left.read_state(), word(32))

    def test_a_team(self):
        team = self.runtime.launch_team("t", self.handler, 3, state_bytes=8)
        for member in team:
            member.send(word(member.info().rank + 1), tag=TOGETHER)
        self.assertEqual([member.receive().data for member in team], [word(6)] * 3)
        self.assertEqual([member.name for member in self.runtime.actors()], ["t.0", "t.1", "t.2"])

    def test_a_checkpoint(self):
        actor, path = self.launch(state=5), self.folder() / "saved"
        actor.deactivate()
        actor.send(word(2))
        self.runtime.checkpoint(path)
        actor.destroy()
        actor = self.launch(active=False)
        self.runtime.restore(path)
        actor.activate()
        self.assertEqual(actor.receive().data, word(7))

    def test_a_checkpoint_of_the_first_release(self):
        actor, path = self.launch(active=False), self.folder() / "saved"
        path.write_bytes(bytes.fromhex(OLD_CHECKPOINT))
        self.runtime.restore(path)
        actor.activate()
        replies = [actor.receive(timeout=PATIENCE_S) for _ in range(2)]
        self.assertEqual([(r.data, r.tag) for r in replies], [(word(6), 9), (word(8), 0)])

    def test_errors(self):
        actor = self.launch()
        self.assertRaises(roundel.NameInUseError, self.launch)
        self.assertRaises(roundel.NotFoundError, self.runtime.find, "b")
        self.assertRaisesRegex(ValueError, "range", self.launch, "b", threads=2**32 + 1)
        self.assertRaisesRegex(TypeError, "thread", self.launch, "b", thread=1)
        self.assertRaises(ValueError, actor.send, bytes(65))
        self.assertRaises(ValueError, actor.receive, timeout=-1)
        self.assertRaisesRegex(roundel.Error, "nonsense", self.runtime.compile, "f", "nonsense f;")
        self.assertRaises(roundel.HandlerFailedError, actor.call, word(0), tag=FAIL)
        self.assertRaises(roundel.HandlerFailedError, actor.check)
        self.assertEqual(actor.info().handler_error, 42)

    def test_ctrl_c_ends_a_wait_and_spares_the_actor(self):
        actor = self.launch(active=False)
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGALRM, previous)
        with self.assertRaises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            actor.receive()
        actor.activate()
        self.assertEqual(actor.call(word(1)).data, word(1))


class OnCuda(OnCpu):
    backend = "cuda"

    @classmethod
    def setUpClass(cls):
        need_gpu()
        super().setUpClass()


if __name__ == "__main__":
    main()
