/* The behaviours that users of other actor libraries expect. */
#include <stdio.h>

#include "rig.h"

static uint64_t field(const rdl_control *control, rdl_control_field which)
{
    uint64_t value = 99;
    assert_ok(rdl_control_get(control, which, &value));
    return value;
}

ACTOR_TEST(control_block_alone)
{
    rdl_control *control = NULL;
    assert_ok(rdl_control_create(&control));
    for (rdl_control_field flag = 0; flag <= RDL_CONTROL_PROCESSED; flag++) {
        assert_int_equal(field(control, flag), 0);
        assert_ok(rdl_control_set(control, flag, 1));
        assert_int_equal(field(control, flag), 1);
    }
    assert_ok(rdl_control_set(control, RDL_CONTROL_SHOULD_STOP, 0));
    assert_int_equal(field(control, RDL_CONTROL_SHOULD_STOP), 0);
    assert_int_equal(field(control, RDL_CONTROL_ACTIVE), 1);
    const uint64_t counts[] = {100, 50, 200, 150};
    for (int i = 0; i < 4; i++)
        assert_ok(rdl_control_set(control, RDL_CONTROL_INPUT_HEAD + i, counts[i]));
    for (int i = 0; i < 4; i++)
        assert_int_equal(field(control, RDL_CONTROL_INPUT_HEAD + i), counts[i]);
    assert_int_equal(field(control, RDL_CONTROL_INPUT_SIZE), 50);
    assert_int_equal(field(control, RDL_CONTROL_OUTPUT_SIZE), 50);
    assert_ok(rdl_control_destroy(control));
    assert_status(rdl_control_destroy(control), RDL_INVALID_ARGUMENT, "destroyed");
}

ACTOR_TEST(control_block_is_obeyed)
{
    rdl_actor *actor = LAUNCH("a", PLAIN);
    rdl_control *control = NULL;
    assert_ok(rdl_actor_control(actor, &control));
    send_word(actor, ECHO, 7);
    assert_int_equal(field(control, RDL_CONTROL_INPUT_SIZE), 1);
    assert_ok(rdl_control_set(control, RDL_CONTROL_ACTIVE, 1));
    assert_int_equal(receive_word(actor), 7);
    assert_soon(field(control, RDL_CONTROL_PROCESSED) == 1);
    assert_ok(rdl_control_set(control, RDL_CONTROL_ACTIVE, 0));
    assert_soon(!info_of(actor).resident);
    send_word(actor, ECHO, 8);
    assert_status(try_receive(actor, 20 * MILLISECOND), RDL_TIMEOUT, "not active");
    assert_status(rdl_control_set(control, RDL_CONTROL_INPUT_HEAD, 0), RDL_INVALID_USAGE, "host");
    assert_ok(rdl_control_set(control, RDL_CONTROL_ACTIVE, 1));
    assert_int_equal(receive_word(actor), 8);
    assert_ok(rdl_control_set(control, RDL_CONTROL_SHOULD_STOP, 1));
    assert_soon(field(control, RDL_CONTROL_STOPPED));
    assert_int_equal(info_of(actor).state, RDL_ACTOR_TERMINATED);
}

ACTOR_TEST(actor_runtime)
{
    const char *names[] = {"auto", "cpu", "cuda", "hip"};
    for (int i = 0; i < 4; i++)
        assert_string_equal(rdl_backend_name(i), names[i]);
    assert_true(rdl_backend_available(RDL_BACKEND_CPU));
    assert_int_equal(metrics().live, 0);
    rdl_actor *actor = START("a", PLAIN);
    assert_int_equal(call_word(actor, ECHO, 1), 1);
    assert_ok(rdl_runtime_shutdown(runtime, PATIENCE));
    assert_status(try_send(actor, ECHO, 1), RDL_INVALID_ARGUMENT, "destroyed");
    assert_status(rdl_runtime_shutdown(runtime, 0), RDL_INVALID_ARGUMENT, "destroyed");

    assert_ok(rdl_runtime_create(NULL, &runtime));
    assert_int_equal(metrics().backend, rdl_device_count(RDL_DEVICE_CUDA)  ? RDL_BACKEND_CUDA
                                        : rdl_device_count(RDL_DEVICE_HIP) ? RDL_BACKEND_HIP
                                                                           : RDL_BACKEND_CPU);
}

ACTOR_TEST(actor_lifecycle)
{
    rdl_actor *actor = LAUNCH("worker", PLAIN);
    rdl_actor_info info = info_of(actor);
    assert_string_equal(info.name, "worker");
    assert_int_equal(info.mode, RDL_ACTOR_PERSISTENT);
    assert_status(rdl_actor_deactivate(actor, PATIENCE), RDL_INVALID_USAGE, "not active");
    assert_int_equal(info_of(actor).state, RDL_ACTOR_LAUNCHED);
    assert_ok(rdl_actor_activate(actor));
    assert_status(rdl_actor_activate(actor), RDL_INVALID_USAGE, "active already");
    assert_int_equal(info_of(actor).state, RDL_ACTOR_ACTIVE);
    assert_int_equal(call_word(actor, COUNT, 2), 2);
    assert_ok(rdl_actor_deactivate(actor, PATIENCE));
    assert_int_equal(info_of(actor).state, RDL_ACTOR_DEACTIVATED);
    send_word(actor, COUNT, 3);
    assert_status(try_receive(actor, 20 * MILLISECOND), RDL_TIMEOUT, "not active");
    assert_int_equal(info_of(activated(actor)).state, RDL_ACTOR_ACTIVE);
    assert_int_equal(receive_word(actor), 5);
    assert_ok(rdl_actor_terminate(actor, RDL_DRAIN, PATIENCE, NULL));
    assert_int_equal(info_of(actor).state, RDL_ACTOR_TERMINATED);
    assert_status(rdl_actor_activate(actor), RDL_INVALID_USAGE, "terminated");
}

ACTOR_TEST(actor_registry)
{
    rdl_actor *made[3];
    made[0] = LAUNCH("a", PLAIN);
    made[1] = LAUNCH("b", PLAIN);
    made[2] = LAUNCH("c", PLAIN);
    rdl_actor *listed[4];
    size_t count = 0;

    assert_status(rdl_actor_launch(runtime, "b", probe_handler, NULL, listed), RDL_NAME_IN_USE,
                  "\"b\"");
    assert_ok(rdl_actor_list(runtime, listed, 4, &count));
    assert_int_equal(count, 3);
    assert_memory_equal(listed, made, sizeof made);
    assert_int_equal(metrics().live, 3);
    assert_int_equal(metrics().launched, 3);
    assert_ok(rdl_actor_find(runtime, "b", listed));
    assert_ptr_equal(listed[0], made[1]);
    assert_ok(rdl_actor_destroy(made[1], PATIENCE));
    assert_status(rdl_actor_find(runtime, "b", listed), RDL_NOT_FOUND, "\"b\"");
    assert_int_equal(call_word(START("b", PLAIN), ECHO, 4), 4);
    assert_status(try_send(made[1], ECHO, 0), RDL_INVALID_ARGUMENT, "destroyed");
}

ACTOR_TEST(actor_options)
{
    rdl_actor *actor = LAUNCH("a", .blocks = 4, .threads = 128, .queue_capacity = 256,
                              .shared_bytes = 1024, .message_bytes = 100, .state_bytes = 600);
    for (int i = 0; i < 256; i++)
        assert_ok(try_send(actor, i ? ECHO : SHAPE, 0));
    assert_status(try_send(actor, ECHO, 0), RDL_TIMEOUT, "full");
    shape found;
    assert_ok(rdl_actor_receive(activated(actor), &(rdl_message){&found, .capacity = sizeof found},
                                PATIENCE));
    assert_memory_equal(&found, (&(shape){4, 128, 256, 1024, 100, 4 * 128}), sizeof found);
}

static void start_many(rdl_actor **actors, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "a%u", i);
        actors[i] = START(name, .queue_capacity = 4);
    }
    assert_int_equal(metrics().active, count);
    for (uint32_t i = 0; i < count; i++)
        send_word(actors[i], ECHO, i);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(receive_word(actors[i]), i);
}

ACTOR_TEST(actor_many)
{
    rdl_actor *actors[32];
    start_many(actors, LENGTH(actors));
}

/* None of them ever leaves for being idle, so only the ends of leases let the others in. */
ACTOR_TEST(leases_give_turns_to_more_actors_than_fit)
{
    rdl_actor *actors[80];
    restart((rdl_runtime_options){.idle_ns = RDL_FOREVER});
    start_many(actors, LENGTH(actors));
    /* An actor that is slow to leave, as on a busy machine, does not keep the others out. */
    uint32_t resident = 0;
    assert_soon((resident = metrics().resident) > 0 && resident <= 64);
}
