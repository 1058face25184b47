/* Giving up on a handler for good. That keeps a device for the life of the process, so these tests
 * run on cpu alone. */
#include <pthread.h>
#include <stdatomic.h>

#include <roundel/handler.h>

#include "rig.h"

static rdl_actor *stuck;
static atomic_bool entered;

/* Passes messages on, and never comes back from one that has a tag. */
static RDL_HANDLER(sleeper, turn)
{
    if (turn->tag)
        entered = true;
    while (turn->tag)
        nap(100 * MILLISECOND);
    rdl_turn_send(turn, 0, turn->data, turn->bytes);
    return 0;
}

static void launch_sleeper(void)
{
    rdl_actor_options options = {sizeof options, .state_bytes = 4};
    assert_ok(rdl_actor_launch(runtime, "stuck", HANDLER(sleeper), &options, &stuck));
}

static void get_stuck(void)
{
    entered = false;
    send_word(stuck, 1, 0);
    assert_soon(entered);
}

enum {
    READ_STATE,
    DEACTIVATE,
    TERMINATE,
    CHECKPOINT,
    WAITS
};

static void *wait_forever(void *argument)
{
    int *how = argument;
    uint32_t word = 0;
    *how = *how == READ_STATE   ? rdl_actor_read_state(stuck, 0, &word, 4, RDL_FOREVER)
           : *how == DEACTIVATE ? rdl_actor_deactivate(stuck, RDL_FOREVER)
           : *how == TERMINATE  ? rdl_actor_terminate(stuck, RDL_DRAIN, RDL_FOREVER, NULL)
                                : rdl_runtime_checkpoint(runtime, checkpoint_path, RDL_FOREVER);
    return NULL;
}

ACTOR_TEST(stuck_actors_end_in_time_while_others_wait_for_them)
{
    for (int i = 0; i < 2 * WAITS; i++) {
        launch_sleeper();
        activated(stuck);
        get_stuck();
        pthread_t thread;
        int how_then_status = i / 2;
        assert_int_equal(pthread_create(&thread, NULL, wait_forever, &how_then_status), 0);
        nap(20 * MILLISECOND);
        assert_status(i % 2 ? rdl_runtime_shutdown(runtime, 0) : rdl_actor_destroy(stuck, 0),
                      RDL_TIMEOUT, "cannot be interrupted");
        assert_int_equal(pthread_join(thread, NULL), 0);
        /* A thread that starts late finds the actor gone, and its checkpoint is then a good one. */
        assert_true(how_then_status != RDL_OK || i / 2 == CHECKPOINT);
        if (i % 2) {
            runtime = NULL;
            restart((rdl_runtime_options){0});
        }
    }
}

ACTOR_TEST(stuck_senders_leave_messages_that_can_be_restored)
{
    launch_sleeper();
    assert_ok(rdl_actor_connect(activated(stuck), 0, LAUNCH("tail", PLAIN)));
    send_word(stuck, ECHO, 7);
    assert_soon(info_of(stuck).processed == 1);
    get_stuck();
    assert_status(rdl_actor_destroy(stuck, 0), RDL_TIMEOUT, "cannot be interrupted");
    assert_ok(rdl_runtime_checkpoint(runtime, checkpoint_path, PATIENCE));
    restart((rdl_runtime_options){0});
    launch_sleeper();
    rdl_actor *tail = LAUNCH("tail", PLAIN);
    assert_ok(rdl_actor_connect(stuck, 0, tail));
    assert_ok(rdl_runtime_restore(runtime, checkpoint_path));
    assert_int_equal(receive_word(activated(tail)), 7);
}
