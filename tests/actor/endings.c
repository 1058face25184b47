/* Leaving the device, ending, and failing. */
#include "rig.h"

ACTOR_TEST(leases_end_when_idle_and_keep_the_state)
{
    restart((rdl_runtime_options){.lease_ns = MILLISECOND / 5});
    rdl_actor *small = START("small", .initial_state = &(uint32_t){10});
    rdl_actor *large = START("large", .state_bytes = 20 << 20, .mode = RDL_ACTOR_ON_DEMAND);
    assert_int_equal(info_of(large).leases, 0);
    assert_ok(rdl_actor_write_state(large, 0, &(uint32_t){10}, 4, PATIENCE));
    for (uint32_t i = 1; i <= 3; i++) {
        assert_soon(metrics().resident == 0);
        assert_int_equal(call_word(small, COUNT, 1), 10 + i);
        assert_int_equal(call_word(large, COUNT, 1), 10 + i);
    }
    uint32_t sum = 0;
    assert_ok(rdl_actor_read_state(small, 0, &sum, 4, PATIENCE));
    assert_int_equal(sum, 13);
    assert_status(rdl_actor_read_state(small, 1, &sum, 4, 0), RDL_INVALID_ARGUMENT, "past the end");
}

ACTOR_TEST(endings_drain_or_count_what_is_left)
{
    rdl_actor *actors[] = {LAUNCH("drained", PLAIN), LAUNCH("dropped", PLAIN)};
    for (rdl_ending ending = RDL_DRAIN; ending <= RDL_DISCARD; ending++) {
        uint64_t left = 99;
        for (int i = 0; i < 10; i++)
            send_word(actors[ending], COUNT, 1);
        assert_ok(rdl_actor_terminate(actors[ending], ending, PATIENCE, &left));
        assert_int_equal(left, ending == RDL_DRAIN ? 0 : 10);
        for (uint32_t i = 1; i <= 10 - left; i++)
            assert_int_equal(receive_word(actors[ending]), i);
        assert_status(try_receive(actors[ending], RDL_FOREVER), RDL_INVALID_USAGE, "terminated");
        assert_status(try_send(actors[ending], ECHO, 0), RDL_INVALID_USAGE, "terminated");
    }
    uint64_t left = 0;
    rdl_actor *clogged = START("clogged", .queue_capacity = 2);
    for (int i = 0; i < 4; i++)
        send_word(clogged, ECHO, 0);
    assert_status(rdl_actor_terminate(clogged, RDL_DRAIN, 20 * MILLISECOND, &left), RDL_TIMEOUT,
                  "drained");
    assert_int_equal(left, 2);
}

ACTOR_TEST(endings_cut_off_a_sender_that_is_resident)
{
    restart((rdl_runtime_options){.lease_ns = 1000 * MILLISECOND, .idle_ns = 1000 * MILLISECOND});
    rdl_actor *head = LAUNCH("head", PLAIN);
    rdl_actor *tail = LAUNCH("tail", PLAIN);
    assert_ok(rdl_actor_connect(head, 0, tail));
    assert_int_equal(call_word(activated(head), ECHO, 1), 1);
    assert_ok(rdl_actor_terminate(tail, RDL_DRAIN, PATIENCE, NULL));
    send_word(head, FORWARD, 2);
    assert_status(try_receive(head, PATIENCE), RDL_HANDLER_FAILED, "port 0");
    assert_int_equal(info_of(tail).waiting, 0);
}

ACTOR_TEST(endings_by_a_handlers_error_spare_the_others)
{
    static const struct {
        uint32_t tag, blocks;
        const char *text;
    } cases[] = {{RETURN_CODE, 1, "returned 42"}, {RETURN_CODE, 3, "returned 42"},
                 {REPLY_TWICE, 1, "twice"},       {REPLY_TOO_MUCH, 1, "65 bytes"},
                 {FORWARD, 1, "port 0"},          {REFER_TO_STATE, 1, "reference"}};
    rdl_actor *bystander = START("bystander", PLAIN);
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        rdl_actor *actor = LAUNCH("a", .blocks = cases[i].blocks, .threads = 33);
        send_word(actor, ECHO, 1);
        send_word(actor, cases[i].tag, 42);
        send_word(actor, ECHO, 3);
        assert_int_equal(receive_word(activated(actor)), 1);
        if (cases[i].tag == REPLY_TWICE)
            assert_int_equal(receive_word(actor), 42);
        assert_status(try_receive(actor, PATIENCE), RDL_HANDLER_FAILED, cases[i].text);
        assert_status(try_send(actor, ECHO, 0), RDL_HANDLER_FAILED, "\"a\"");
        rdl_actor_info info = info_of(actor);
        assert_true(info.state == RDL_ACTOR_FAILED && info.processed == 1 && info.waiting == 2);
        assert_int_equal(info.handler_error, cases[i].tag == RETURN_CODE ? 42 : 0);
        assert_ok(rdl_actor_destroy(actor, PATIENCE));
        assert_int_equal(call_word(bystander, ECHO, i), i);
    }
}

ACTOR_TEST(endings_by_a_failure_further_on_are_reported)
{
    rdl_actor *head = LAUNCH("head", .queue_capacity = 1);
    rdl_actor *tail = START("tail", .queue_capacity = 1);
    rdl_topic *topic = NULL;
    assert_ok(rdl_topic_open(runtime, "news", &topic));
    assert_ok(rdl_topic_subscribe(topic, head));
    assert_ok(rdl_actor_connect(head, 0, tail));
    send_word(tail, RETURN_CODE, 42);
    assert_status(try_receive(tail, PATIENCE), RDL_HANDLER_FAILED, "returned 42");
    send_word(activated(head), FORWARD, 1);
    send_word(head, FORWARD, 2);
    const char *text = "\"head\" is held up, as actor \"tail\" has failed";
    assert_status(rdl_actor_send(head, &(rdl_message){0}, PATIENCE), RDL_HANDLER_FAILED, text);
    assert_status(rdl_topic_publish(topic, &(rdl_message){0}, PATIENCE), RDL_HANDLER_FAILED, text);
    assert_status(try_receive(head, PATIENCE), RDL_HANDLER_FAILED, text);
    assert_ok(rdl_actor_error(head));
    uint64_t left = 0;
    assert_status(rdl_actor_terminate(head, RDL_DRAIN, PATIENCE, &left), RDL_HANDLER_FAILED, text);
    assert_int_equal(left, 1);
}

/* The test frees the handler with a plain store, as there is no other way into one. */
__attribute__((no_sanitize("thread"))) static void set_word(rdl_buffer *word)
{
    if (backend == RDL_BACKEND_CPU)
        *(volatile uint32_t *)rdl_buffer_address(word) = 1;
    else
        assert_ok(rdl_buffer_write(word, 0, &(uint32_t){1}, 4));
}

ACTOR_TEST(endings_do_not_wait_for_a_handler_that_is_stuck)
{
    rdl_buffer *word = buffer_of(&(uint32_t){0}, 4);
    rdl_actor *stuck = START("stuck", PLAIN);
    rdl_actor *other = START("other", PLAIN);
    rdl_message message = reference_to(word, WAIT_FOR_WORD);
    assert_ok(rdl_actor_send(stuck, &message, 0));
    for (uint32_t sum; rdl_actor_read_state(stuck, 0, &sum, 4, 50 * MILLISECOND) == RDL_OK;)
        assert_int_equal(info_of(stuck).processed, 0);
    assert_int_equal(call_word(other, ECHO, 1), 1);
    assert_status(rdl_actor_terminate(stuck, RDL_DRAIN, 20 * MILLISECOND, NULL), RDL_TIMEOUT,
                  "cannot be interrupted");
    assert_status(rdl_actor_error(stuck), RDL_ABORTED, "\"stuck\"");
    assert_int_equal(call_word(other, ECHO, 2), 2);
    set_word(word);
    assert_soon(!info_of(stuck).resident);
    assert_ok(rdl_buffer_destroy(word));
}

ACTOR_TEST(refusals_spare_the_structures_of_a_newer_header)
{
    struct {
        rdl_runtime_metrics known;
        uint64_t newer;
    } found = {{.struct_size = sizeof found}, UINT64_MAX};
    assert_ok(rdl_runtime_get_metrics(runtime, &found.known));
    assert_int_equal(found.known.struct_size, sizeof found);
    assert_int_equal(found.newer, 0);
}

ACTOR_TEST(refusals_change_nothing)
{
    static const struct {
        rdl_actor_options options;
        const char *text;
    } cases[] = {{{.threads = 1025}, "1025"},
                 {{.blocks = 1024, .threads = 256}, "resident together"},
                 {{.shared_bytes = 1 << 20}, "shared memory"},
                 {{.queue_capacity = 100}, "power of two"},
                 {{.message_bytes = 5000}, "by reference"},
                 {{.mode = 7}, "mode"}};
    rdl_actor *actor = NULL;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        rdl_actor_options options = cases[i].options;
        assert_status(rdl_actor_launch(runtime, "a", probe_handler, &options, &actor),
                      RDL_INVALID_ARGUMENT, "struct_size");
        options.struct_size = sizeof options;
        assert_status(rdl_actor_launch(runtime, "a", probe_handler, &options, &actor),
                      RDL_INVALID_ARGUMENT, cases[i].text);
    }
    assert_status(rdl_actor_launch(runtime, "", probe_handler, NULL, &actor), RDL_INVALID_ARGUMENT,
                  "name");
    assert_int_equal(metrics().launched, 0);
    assert_status(rdl_actor_activate(NULL), RDL_INVALID_ARGUMENT, "NULL");
    assert_status(rdl_actor_activate((rdl_actor *)runtime), RDL_INVALID_ARGUMENT, "no handle");
    actor = START("a", PLAIN);
    assert_status(try_receive(actor, -1), RDL_INVALID_ARGUMENT, "negative");
    assert_status(rdl_actor_connect(actor, 8, actor), RDL_INVALID_ARGUMENT, "port 8");
    assert_status(rdl_actor_connect(actor, 0, LAUNCH("b", .message_bytes = 8)),
                  RDL_INVALID_ARGUMENT, "takes only 8");
    assert_int_equal(call_word(actor, ECHO, 1), 1);
}
