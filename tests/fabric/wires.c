/* Fabric wires between processes, over libfabric's tcp provider. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/wait.h"
#include "party.h"
#include "unit.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static void talk_to_all(member *m)
{
    flow out[MOST_RANKS * LANES], in[MOST_RANKS * LANES];
    int count = 0;
    for (int peer = 0; peer < m->size; peer++)
        for (int lane = 0; lane < LANES && peer != m->rank; lane++, count++) {
            size_t total = lane ? 64 * KIB : 12 * MIB, most = lane ? 300 : 700 * KIB;
            out[count] = flow_open(m, m->rank, peer, lane, total, most);
            in[count] = flow_open(m, peer, m->rank, lane, total, most);
        }
    for (bool busy = true; busy;) {
        busy = false;
        for (int i = 0; i < count; i++) {
            EXPECT(out[i].done == out[i].total || flow_write(&out[i]) >= 0);
            EXPECT(in[i].done == in[i].total || flow_read(&in[i]) >= 0);
            busy |= out[i].done < out[i].total || in[i].done < in[i].total;
        }
    }
    for (int i = 0; i < count; i++)
        flow_write_all(&out[i]);
}

TEST(streams_cross_on_every_lane)
{
    assert_int_equal(party_run(2, talk_to_all), 0);
    assert_int_equal(party_run(3, talk_to_all), 0);
}

static void *write_beside(void *out)
{
    flow_write_all(out);
    return NULL;
}

static void talk_on_two_threads(member *m)
{
    flow out = flow_open(m, m->rank, 1 - m->rank, m->rank, 4 * MIB, 200 * KIB);
    flow in = flow_open(m, 1 - m->rank, m->rank, 1 - m->rank, 4 * MIB, 200 * KIB);
    pthread_t writer;
    EXPECT(pthread_create(&writer, NULL, write_beside, &out) == 0);
    flow_read_all(&in);
    EXPECT(pthread_join(writer, NULL) == 0);
}

TEST(threads_share_an_endpoint)
{
    assert_int_equal(party_run(2, talk_on_two_threads), 0);
}

/* Keeps the endpoint running without reading the lane under test. */
static void idle_until(member *m, int steps)
{
    wire *other = m->wires[1 - m->rank][1];
    for (char byte; !party_reached(steps);)
        EXPECT(other->ops->read(other, &byte, 1) <= 0);
}

static void offer_buffers(const flow *f)
{
    EXPECT(f->wire->ops->read(f->wire, f->buffer, 0) == 0);
}

/* It counts tries, since a clock would take a stalled machine for a stuck wire. */
static void write_until_stuck(flow *f)
{
    for (int fruitless = 0; fruitless < 300; clock_sleep(MILLISECOND)) {
        ssize_t done = flow_write(f);
        EXPECT(done >= 0);
        fruitless = done > 0 ? 0 : fruitless + 1;
    }
}

static void read_late(member *m)
{
    flow f = flow_open(m, 0, 1, 0, 8 * MIB, 100 * KIB);
    if (m->rank == 0) {
        write_until_stuck(&f);
        EXPECT(f.done <= 512 * KIB);
        EXPECT(f.wire->ops->flush(f.wire) == 0);
        party_step();
        flow_write_all(&f);
    } else {
        offer_buffers(&f);
        idle_until(m, 1);
        flow_read_all(&f);
    }
}

TEST(a_late_reader_holds_the_writer_back)
{
    assert_int_equal(party_run(2, read_late), 0);
}

static void expect_end(flow *f, ssize_t (*call)(flow *))
{
    int64_t began = clock_now();
    while (call(f) != WIRE_CLOSED)
        EXPECT(clock_now() - began < 20 * SECOND);
    EXPECT(strstr(rdl_last_error(), "rank 0"));
}

static enum {
    STOPS_CALLING,
    CLOSES,
    DIES
} ending;

static void flush_and_end(member *m)
{
    flow f = flow_open(m, 0, 1, 0, 100 * KIB, 100 * KIB);
    if (m->rank == 0) {
        f.most = f.total = 20 * KIB;
        flow_write_all(&f);
        party_step();
        if (ending == DIES)
            (void)raise(SIGKILL);
        while (ending == STOPS_CALLING && !party_reached(2))
            continue;
        return;
    }
    offer_buffers(&f);
    idle_until(m, 1);
    clock_sleep(100 * MILLISECOND);
    while (f.done < 20 * KIB)
        EXPECT(flow_read(&f) >= 0);
    party_step();
    expect_end(&f, flow_read);
    EXPECT(f.done == 20 * KIB);
}

TEST(what_was_flushed_arrives_without_the_writer)
{
    for (ending = STOPS_CALLING; ending <= DIES; ending++)
        assert_int_equal(party_run(2, flush_and_end), ending == DIES);
}

static void lose_the_reader(member *m)
{
    if (m->rank == 0) {
        flow f = flow_open(m, 1, 0, 0, MIB, MIB);
        flow_read_all(&f);
        (void)raise(SIGKILL);
    }
    if (m->rank == 1) {
        flow f = flow_open(m, 1, 0, 0, 64 * MIB, MIB);
        expect_end(&f, flow_write);
        EXPECT(f.wire->ops->flush(f.wire) == WIRE_CLOSED);
    }
    flow rest = flow_open(m, 1, 2, 0, MIB, MIB);
    (m->rank == 1 ? flow_write_all : flow_read_all)(&rest);
}

TEST(a_dead_reader_ends_its_own_wire_only)
{
    assert_int_equal(party_run(3, lose_the_reader), 1);
}

/* The reader makes no call, so the sends stay posted while their memory is unmapped. */
static void close_while_lending(member *m)
{
    flow f = flow_open(m, 0, 1, 0, 1, MIB);
    if (m->rank == 1) {
        flow_read_all(&f);
        party_step();
        while (!party_reached(2))
            continue;
        return;
    }
    flow_write_all(&f);
    while (!party_reached(1))
        continue;
    EXPECT(f.wire->ops->write(f.wire, &(struct iovec){f.buffer, MIB}, 1, true) == 0);
    f.wire->ops->close(f.wire);
    m->wires[1][0] = NULL;
    flow_close(&f);
    wire *other = m->wires[1][1];
    EXPECT(other->ops->read(other, &(char){0}, 1) == WIRE_CLOSED);
    party_step();
}

TEST(closing_takes_back_the_callers_memory)
{
    assert_int_equal(party_run(2, close_while_lending), 0);
}

/* More blocks than the cache holds, freed and kept in turn, and some longer than one pin. */
static void send_from_many_blocks(member *m)
{
    for (int i = 0; i < 300; i++) {
        size_t bytes = i % 100 ? 200 * KIB : 9 * MIB;
        flow f = flow_open(m, 0, 1, 0, bytes, bytes);
        f.seed += i;
        f.dice += i;
        (m->rank == 0 ? flow_write_all : flow_read_all)(&f);
        if (i % 4 == 0 || m->rank == 1)
            flow_close(&f);
    }
}

TEST(blocks_come_and_go)
{
    assert_int_equal(party_run(2, send_from_many_blocks), 0);
}

static void give_bad_addresses(member *m)
{
    wire *w = NULL;
    fabric_address address = {{0}};
    EXPECT(fabric_wire_open(m->fabric, 1, 0, &address, party_socket(-1), &w) == RDL_MISMATCH);
    EXPECT(strstr(rdl_last_error(), "FI_PROVIDER"));
    memcpy(&address, &m->address, sizeof(uint64_t));
    EXPECT(fabric_wire_open(m->fabric, 1, 0, &address, party_socket(-1), &w) == RDL_OK);
    EXPECT(w->ops->read(w, &(char){0}, 1) == WIRE_CLOSED);
    EXPECT(strstr(rdl_last_error(), "address of rank 1"));
    w->ops->close(w);
}

TEST(bad_addresses_are_refused)
{
    assert_int_equal(party_run(1, give_bad_addresses), 0);
}

static void check_signals(member *m)
{
    (void)m;
    EXPECT(signal(SIGINT, SIG_DFL) == SIG_IGN);
    EXPECT(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

TEST(loading_leaves_signals_alone)
{
    void (*before)(int) = signal(SIGINT, SIG_IGN);
    assert_int_equal(party_run(1, check_signals), 0);
    (void)signal(SIGINT, before);
}

int main(void)
{
    if (setenv("FI_PROVIDER", "tcp", 0) != 0)
        return 1;
    /* In a child, so that each rank loads the library for itself. */
    pid_t child = fork();
    if (child == 0)
        _exit(fabric_absence() ? dprintf(STDOUT_FILENO, "%s\n", fabric_absence()) > 0 : 0);
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0)
        return WIFEXITED(status) ? 77 : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_cross_on_every_lane),
        cmocka_unit_test(threads_share_an_endpoint),
        cmocka_unit_test(a_late_reader_holds_the_writer_back),
        cmocka_unit_test(what_was_flushed_arrives_without_the_writer),
        cmocka_unit_test(a_dead_reader_ends_its_own_wire_only),
        cmocka_unit_test(closing_takes_back_the_callers_memory),
        cmocka_unit_test(blocks_come_and_go),
        cmocka_unit_test(bad_addresses_are_refused),
        cmocka_unit_test(loading_leaves_signals_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
