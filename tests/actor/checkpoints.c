#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "rig.h"

static rdl_actor *head, *tail;

static void launch_pair(bool connected)
{
    head = LAUNCH("head", .queue_capacity = 4);
    tail = LAUNCH("tail", .queue_capacity = 2, .state_bytes = 5000);
    if (connected)
        assert_ok(rdl_actor_connect(head, 0, tail));
}

/* Something in each state and in each kind of queue, the stash included. */
static void save_pair(void)
{
    launch_pair(true);
    send_word(activated(tail), COUNT, 5);
    assert_int_equal(call_word(tail, COUNT, 1), 6);
    send_word(tail, ECHO, 7);
    send_word(tail, ECHO, 8);
    assert_soon(info_of(tail).replies == 3);
    for (uint32_t word = 9; word <= 12; word++)
        send_word(head, FORWARD, word);
    activated(head);
    assert_soon(info_of(tail).waiting == 2);
    assert_ok(rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE));
}

static void check_pair(void)
{
    activated(head);
    activated(tail);
    assert_int_equal(receive_word(tail), 5);
    for (uint32_t word = 7; word <= 12; word++)
        assert_int_equal(receive_word(tail), word);
    assert_int_equal(call_word(tail, COUNT, 1), 7);
}

ACTOR_TEST(checkpoints_move_between_back_ends)
{
    const rdl_backend backends[] = {backend, RDL_BACKEND_CPU};
    for (int i = 0; i < 2; i++) {
        restart((rdl_runtime_options){.backend = backends[i]});
        save_pair();
        restart((rdl_runtime_options){.backend = backends[1 - i]});
        launch_pair(true);
        assert_ok(rdl_runtime_restore(runtime, checkpoint_path));
        assert_status(rdl_runtime_restore(runtime, checkpoint_path), RDL_INVALID_USAGE, "empty");
        check_pair();
    }
}

static rdl_status restore_from(const char *bytes, size_t size)
{
    FILE *file = fopen(checkpoint_path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return rdl_runtime_restore(runtime, checkpoint_path);
}

ACTOR_TEST(checkpoints_that_are_bad_change_nothing)
{
    static char bytes[1 << 14];
    save_pair();
    FILE *file = fopen(checkpoint_path, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    assert_int_equal(fclose(file), 0);
    restart((rdl_runtime_options){0});
    assert_status(restore_from(bytes, size), RDL_BAD_CHECKPOINT, "no actor named \"head\"");
    launch_pair(false);
    assert_status(restore_from(bytes, size), RDL_BAD_CHECKPOINT, "not connected");
    assert_ok(rdl_actor_connect(head, 0, tail));
    assert_status(restore_from("a text of some other kind, long enough", 38), RDL_BAD_CHECKPOINT,
                  "not a checkpoint");
    for (size_t at = 8; at < size; at += at < 40 ? 1 : 97) {
        assert_status(restore_from(bytes, at), RDL_BAD_CHECKPOINT, "truncated");
        bytes[at] ^= 4;
        assert_status(restore_from(bytes, size), RDL_BAD_CHECKPOINT, at < 16 ? "version" : "");
        bytes[at] ^= 4;
    }
    assert_ok(restore_from(bytes, size));
    check_pair();

    rdl_buffer *buffer = buffer_of(bytes, 8);
    rdl_message reference = reference_to(buffer, DOUBLE);
    assert_ok(rdl_actor_send(LAUNCH("idle", PLAIN), &reference, 0));
    assert_status(rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE), RDL_INVALID_USAGE,
                  "by reference");
    assert_ok(rdl_buffer_destroy(buffer));
}

/* A sender that comes back with another message size gets a second queue under the same name. */
ACTOR_TEST(checkpoints_count_queues_of_one_sender_together)
{
    tail = LAUNCH("tail", .queue_capacity = 2, .initial_state = &(uint32_t){5});
    for (uint32_t life = 0; life < 2; life++) {
        head = LAUNCH("head", .message_bytes = life ? 64 : 8);
        assert_ok(rdl_actor_connect(head, 0, tail));
        send_word(head, FORWARD, 2 * life);
        send_word(head, FORWARD, 2 * life + 1);
        assert_ok(rdl_actor_terminate(head, RDL_DRAIN, PATIENCE, NULL));
        assert_ok(rdl_actor_destroy(head, PATIENCE));
    }
    assert_ok(rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE));
    restart((rdl_runtime_options){0});
    tail = LAUNCH("tail", .queue_capacity = 2);
    assert_ok(rdl_actor_connect(LAUNCH("head", PLAIN), 0, tail));
    assert_status(rdl_runtime_restore(runtime, checkpoint_path), RDL_BAD_CHECKPOINT, "cannot hold");
    assert_int_equal(info_of(tail).waiting, 0);
    assert_int_equal(call_word(activated(tail), COUNT, 0), 0);

    assert_ok(rdl_actor_destroy(tail, PATIENCE));
    assert_ok(rdl_actor_find(runtime, "head", &head));
    tail = LAUNCH("tail", .queue_capacity = 4);
    assert_ok(rdl_actor_connect(head, 0, tail));
    assert_ok(rdl_runtime_restore(runtime, checkpoint_path));
    activated(tail);
    for (uint32_t word = 0; word < 4; word++)
        assert_int_equal(receive_word(tail), word);
}

enum {
    WIDE_STATE = 4 << 20
};

static atomic_bool writing;

static void *write_states(void *actor)
{
    static char state[WIDE_STATE];
    for (char fill = 0; writing; nap(MILLISECOND / 10), fill ^= 1)
        if (rdl_actor_write_state(actor, 0, memset(state, fill, WIDE_STATE), WIDE_STATE,
                                  PATIENCE) != RDL_OK)
            return actor;
    return NULL;
}

ACTOR_TEST(checkpoints_and_reads_never_see_half_a_write)
{
    static char seen[WIDE_STATE];
    rdl_actor *actor = LAUNCH("wide", .state_bytes = WIDE_STATE);
    pthread_t writer;
    writing = true;
    assert_int_equal(pthread_create(&writer, NULL, write_states, actor), 0);
    int bad = 0;
    for (int i = 0; i < 200; i++) {
        if (i % 20 == 0)
            bad += rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE) != RDL_OK ||
                   rdl_runtime_restore(runtime, checkpoint_path) != RDL_OK;
        bad += rdl_actor_read_state(actor, 0, seen, WIDE_STATE, PATIENCE) != RDL_OK ||
               memcmp(seen, seen + 1, WIDE_STATE - 1) != 0;
    }
    void *trouble = NULL;
    writing = false;
    assert_int_equal(pthread_join(writer, &trouble), 0);
    assert_null(trouble);
    assert_int_equal(bad, 0);
}

/* ---- The soak ------------------------------------------------------------------------------- */

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define EACH 20000
#else
#define EACH 2500000
#endif

enum {
    STAGES = 3,
    RUN = 100
};

static rdl_actor *chain[STAGES];
static atomic_bool pausing;
static _Atomic int troubles;

static void launch_chain(void)
{
    restart((rdl_runtime_options){.lease_ns = MILLISECOND / 2, .idle_ns = MILLISECOND / 10});
    rdl_handler *handler = HANDLER(stage);
    for (int i = 0; i < STAGES; i++) {
        stage_state state = {.is_last = i == STAGES - 1};
        rdl_actor_options options = {sizeof options, .queue_capacity = EACH > 1000000 ? 8192 : 256,
                                     .message_bytes = sizeof(parcel), .state_bytes = sizeof state,
                                     .initial_state = &state};
        assert_ok(
            rdl_actor_launch(runtime, (char[]){(char)('a' + i), 0}, handler, &options, &chain[i]));
        if (i > 0)
            assert_ok(rdl_actor_connect(chain[i - 1], 0, chain[i]));
    }
}

/* Goes on from the parcel that it is given, and leaves there the first that it has not sent. */
static void *send_parcels(void *argument)
{
    parcel *next = argument;
    parcel parcels[RUN];
    rdl_message messages[RUN];
    for (uint64_t seed = next->sender; next->number < EACH && !pausing;) {
        size_t count = 0;
        for (size_t run = 1 + next_random(&seed) % RUN; count < run && next->number + count < EACH;
             count++) {
            parcels[count] = (parcel){next->sender, next->number + (uint32_t)count, 0};
            messages[count] = (rdl_message){&parcels[count], .bytes = sizeof(parcel)};
        }
        rdl_status status =
            rdl_actor_send_batch(chain[0], messages, count, 5 * MILLISECOND, &count);
        troubles += status != RDL_OK && status != RDL_TIMEOUT;
        next->number += (uint32_t)count;
    }
    return NULL;
}

static void *deactivate_at_random(void *unused)
{
    for (uint64_t seed = 9; !pausing; nap((int64_t)(next_random(&seed) % (4 * MILLISECOND)))) {
        rdl_actor *actor = chain[next_random(&seed) % STAGES];
        troubles += rdl_actor_deactivate(actor, PATIENCE) != RDL_OK;
        nap((int64_t)(next_random(&seed) % (MILLISECOND / 2)));
        troubles += rdl_actor_activate(actor) != RDL_OK;
    }
    return unused;
}

static bool receive_parcels(uint32_t *expected, size_t count)
{
    parcel parcels[RUN];
    rdl_message replies[RUN];
    for (int i = 0; i < RUN; i++)
        replies[i] = (rdl_message){&parcels[i], .capacity = sizeof(parcel)};
    for (size_t got = 0; count > 0; count -= got) {
        if (rdl_actor_receive_batch(chain[STAGES - 1], replies, count < RUN ? count : RUN, PATIENCE,
                                    &got) != RDL_OK)
            return false;
        for (size_t i = 0; i < got; i++)
            if (parcels[i].hops != STAGES || parcels[i].number != expected[parcels[i].sender]++)
                return false;
    }
    return true;
}

static void run_half(parcel *next, uint32_t *expected)
{
    pthread_t threads[SENDERS + 1];
    pausing = false;
    for (int i = 0; i < STAGES; i++)
        activated(chain[i]);
    for (int i = 0; i <= SENDERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL,
                                        i < SENDERS ? send_parcels : deactivate_at_random,
                                        next + i),
                         0);
    bool in_order = receive_parcels(expected, SENDERS * EACH / 4);
    /* One that nobody restores, in the thick of it. */
    troubles += rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE) != RDL_OK;
    in_order = in_order && receive_parcels(expected, SENDERS * EACH / 4);
    nap(10 * MILLISECOND);
    pausing = true;
    for (int i = 0; i <= SENDERS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_ok(rdl_actor_error(chain[STAGES - 1]));
    assert_true(in_order);
    assert_int_equal(troubles, 0);
}

ACTOR_TEST(soak_delivers_once_and_in_order)
{
    parcel next[SENDERS] = {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {3, 0, 0}};
    uint32_t expected[SENDERS] = {0};
    launch_chain();
    run_half(next, expected);
    assert_true(metrics().leases > 3 * STAGES);
    assert_ok(rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE));
    launch_chain();
    assert_ok(rdl_runtime_restore(runtime, checkpoint_path));
    run_half(next, expected);
    for (int i = 0; i < STAGES; i++) {
        assert_ok(rdl_actor_terminate(chain[i], RDL_DRAIN, PATIENCE, NULL));
        assert_int_equal(info_of(chain[i]).processed, SENDERS * EACH);
    }
    assert_status(try_receive(chain[STAGES - 1], 0), RDL_INVALID_USAGE, "no such reply");
}
