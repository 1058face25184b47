/* Collectives in handlers, against the library's own all-reduce. */
#include <stdlib.h>

#include "rig.h"

enum {
    MOST = 27,
    WORDS = 1030 /* of 4 bytes: two boards and a bit */
};

typedef struct job {
    team_call call;
    uint32_t words[WORDS];
} job;

static rdl_actor *team[MOST];
static rdl_buffer *buffers[MOST];
static job jobs[MOST];

static void start_team(int size)
{
    rdl_actor_options options = {sizeof options, .threads = backend == RDL_BACKEND_CPU ? 2 : 96};
    assert_ok(rdl_actor_launch_team(runtime, "team", HANDLER(member), &options, size, team));
    for (int i = 0; i < size; i++)
        buffers[i] = buffer_of(&jobs[i], sizeof(job));
    activated(team[size - 1]);
}

static void end_team(int size)
{
    assert_ok(rdl_actor_destroy(team[0], PATIENCE));
    for (int i = 0; i < size; i++)
        assert_ok(rdl_buffer_destroy(buffers[i]));
}

static void send_jobs(int size)
{
    for (int i = 0; i < size; i++) {
        rdl_message message = reference_to(buffers[i], 0);
        assert_ok(rdl_buffer_write(buffers[i], 0, &jobs[i], sizeof(job)));
        assert_ok(rdl_actor_send(team[i], &message, PATIENCE));
    }
}

/* Floats of like size, whose sum depends on its order, among zeros of both signs and subnormals. */
static void make_jobs(int size, team_call call, uint64_t *seed)
{
    for (int i = 0; i < size; i++) {
        jobs[i].call = call;
        for (int w = 0; w < WORDS; w++) {
            uint32_t bits = (uint32_t)next_random(seed);
            jobs[i].words[w] = w < 16   ? bits & 0x80000000
                               : w < 32 ? bits & 0x800fffff
                                        : (bits & 0x80ffffff) | 0x3f000000;
        }
    }
    if (call.op_or_root == RDL_MIN || call.op_or_root == RDL_MAX)
        jobs[size - 1].words[41] = jobs[0].words[43] = 0x7fffffff; /* NaN at either width */
}

static void check_against(int size, rdl_comm **comms)
{
    send_jobs(size);
    team_call call = jobs[0].call;
    assert_ok(rdl_group_start());
    for (int i = 0; i < size; i++)
        assert_ok(call.kind == BROADCAST
                      ? rdl_broadcast(comms[i], jobs[i].words, jobs[i].words, call.count, call.type,
                                      (int)call.op_or_root, NULL)
                      : rdl_all_reduce(comms[i], jobs[i].words, jobs[i].words, call.count,
                                       call.type, call.op_or_root, NULL));
    assert_ok(rdl_group_end());
    for (int i = 0; i < size; i++) {
        job found;
        assert_int_equal(receive_word(team[i]), i);
        assert_ok(rdl_buffer_read(buffers[i], 0, &found, sizeof found));
        assert_memory_equal(&found, &jobs[i], sizeof found);
    }
}

ACTOR_TEST(teams_give_the_bits_of_the_host)
{
    static const rdl_type types[] = {RDL_FLOAT32, RDL_FLOAT64, RDL_INT32,
                                     RDL_UINT32,  RDL_INT64,   RDL_UINT64};
    static const int sizes[] = {1, 2, 5, 8, 11, MOST};
    uint64_t seed = 5;
    for (size_t s = 0; s < LENGTH(sizes); s++) {
        int size = sizes[s];
        rdl_comm *comms[MOST];
        assert_ok(rdl_comm_create_all(size, NULL, NULL, comms));
        start_team(size);
        for (size_t t = 0; t < (size > 8 ? 2 : LENGTH(types)); t++) {
            uint32_t count = WORDS * 4 / rdl_type_size(types[t]) - 1;
            for (rdl_op op = RDL_SUM; op <= (t < 2 ? RDL_AVERAGE : RDL_XOR); op++) {
                make_jobs(size, (team_call){ALL_REDUCE, count, types[t], op}, &seed);
                check_against(size, comms);
            }
            make_jobs(size, (team_call){BROADCAST, count, types[t], next_random(&seed) % size},
                      &seed);
            check_against(size, comms);
        }
        end_team(size);
        for (int i = 0; i < size; i++)
            assert_ok(rdl_comm_destroy(comms[i]));
    }
}

ACTOR_TEST(teams_fail_when_their_calls_differ)
{
    const team_call usual = {ALL_REDUCE, 600, RDL_INT32, RDL_SUM};
    const team_call odd[] = {{ALL_REDUCE, 2, RDL_INT32, RDL_SUM},
                             {ALL_REDUCE, 600, RDL_FLOAT32, RDL_SUM},
                             {BROADCAST, 600, RDL_INT32, 0},
                             {.kind = NO_CALL},
                             {BROADCAST, 1, RDL_INT32, 3}};
    for (size_t i = 0; i < LENGTH(odd); i++) {
        bool bad_root = i == LENGTH(odd) - 1;
        jobs[0].call = jobs[2].call = usual;
        jobs[1].call = odd[i];
        start_team(3);
        send_jobs(3);
        assert_soon(rdl_actor_error(team[2]) != RDL_OK);
        assert_status(rdl_actor_error(team[0]), bad_root ? RDL_HANDLER_FAILED : RDL_MISMATCH,
                      bad_root ? "team.1" : "different");
        end_team(3);
    }
}

ACTOR_TEST(teams_leave_while_a_member_has_no_message)
{
    assert_ok(rdl_actor_launch_team(runtime, "team", probe_handler, NULL, 2, team));
    send_word(activated(team[0]), ECHO, 1);
    assert_soon(metrics().resident == 0);
    assert_status(try_receive(team[0], 0), RDL_TIMEOUT, "");
    assert_int_equal(call_word(team[1], ECHO, 2), 2);
    assert_int_equal(receive_word(team[0]), 1);
}
