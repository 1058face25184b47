#include <pthread.h>
#include <stdlib.h>

#include "rig.h"

ACTOR_TEST(messages_of_every_size_come_back)
{
    static unsigned char out[RDL_ACTOR_MAX_MESSAGE_BYTES + 1], back[sizeof out];
    uint64_t seed = 1;
    rdl_actor *actor =
        START("a", .message_bytes = sizeof out - 1, .queue_capacity = 2, .threads = 5);
    for (size_t bytes = 0; bytes < sizeof out; bytes += bytes < 70 ? 1 : 671) {
        for (size_t i = 0; i < bytes; i++)
            out[i] = (unsigned char)next_random(&seed);
        rdl_message reply = {back, .capacity = bytes};
        assert_ok(rdl_actor_call(actor, &(rdl_message){out, .bytes = bytes}, &reply, PATIENCE));
        assert_int_equal(reply.bytes, bytes);
        assert_memory_equal(out, back, bytes);
    }
    rdl_message batch[] = {{out, .bytes = 1}, {out, .bytes = sizeof out}};
    assert_status(rdl_actor_send_batch(actor, batch, 2, 0, NULL), RDL_INVALID_ARGUMENT,
                  "4097 bytes");
    assert_status(try_receive(actor, 5 * MILLISECOND), RDL_TIMEOUT, "no reply");
    send_word(actor, ECHO, 9);
    rdl_message small = {back, .capacity = 3};
    assert_status(rdl_actor_receive(actor, &small, PATIENCE), RDL_INVALID_ARGUMENT, "4 bytes");
    assert_int_equal(receive_word(actor), 9);
}

ACTOR_TEST(messages_push_back_through_a_chain)
{
    rdl_actor *first = START("first", .queue_capacity = 4);
    rdl_actor *second = START("second", .queue_capacity = 4, .mode = RDL_ACTOR_ON_DEMAND);
    assert_ok(rdl_actor_connect(first, 0, second));
    assert_status(rdl_actor_connect(first, 0, second), RDL_INVALID_USAGE, "already");
    uint32_t words[13];
    rdl_message batch[13];
    for (uint32_t i = 0; i < 13; i++) {
        words[i] = i;
        batch[i] = (rdl_message){&words[i], 4, 4, .tag = FORWARD};
    }
    size_t count = 0;
    assert_ok(rdl_actor_send_batch(first, batch, 12, PATIENCE, &count));
    assert_status(rdl_actor_send_batch(first, batch + 12, 1, 30 * MILLISECOND, &count), RDL_TIMEOUT,
                  "full");
    assert_int_equal(count, 0);
    uint64_t first_id = batch[0].id;
    memset(words, 0xff, sizeof words);
    for (size_t got = 0; got < 12; got += count)
        assert_ok(rdl_actor_receive_batch(second, batch + got, 13 - got, PATIENCE, &count));
    for (uint32_t i = 0; i < 12; i++)
        assert_true(words[i] == i && batch[i].id == first_id + i);
}

ACTOR_TEST(messages_are_matched_to_their_replies)
{
    rdl_actor *actor = START("a", PLAIN);
    uint64_t ids[5];
    for (uint32_t i = 0; i < 5; i++)
        ids[i] = send_word(actor, ECHO, i);
    for (uint32_t i = 4, word; i > 0; i -= 2) {
        assert_ok(
            rdl_actor_receive_reply(actor, ids[i], &(rdl_message){&word, .capacity = 4}, PATIENCE));
        assert_int_equal(word, i);
    }
    assert_int_equal(receive_word(actor), 0);
    assert_int_equal(receive_word(actor), 1);
    assert_int_equal(receive_word(actor), 3);
}

ACTOR_TEST(messages_of_calls_that_time_out_say_whether_they_went)
{
    rdl_actor *actor = LAUNCH("a", .queue_capacity = 1);
    rdl_message went = {0};
    rdl_message stayed = {0};
    rdl_message reply = {0};
    assert_status(rdl_actor_call(actor, &went, &reply, 0), RDL_TIMEOUT, "no reply");
    assert_status(rdl_actor_call(actor, &stayed, &reply, 0), RDL_TIMEOUT, "full");
    assert_int_equal(stayed.id, 0);
    assert_ok(rdl_actor_receive_reply(activated(actor), went.id, &reply, PATIENCE));
}

ACTOR_TEST(messages_in_runs_are_taken_once_and_end_at_another_tag)
{
    rdl_actor *actor = LAUNCH("a", .threads = 7);
    for (uint32_t i = 1; i <= 1000; i++)
        send_word(actor, i % 50 ? SUM_RUN : ECHO, i % 50 ? i : 0);
    activated(actor);
    uint32_t replies = 0;
    for (uint32_t first = 0; first < 1000; first += 50) {
        uint32_t sum = 0;
        for (uint32_t part; (part = receive_word(actor)) != 0; replies++)
            sum += part;
        assert_int_equal(sum, 49 * (first + 25));
    }
    assert_in_range(replies, 20, 979);
    assert_soon(info_of(actor).processed == 1000);
}

static void *call_until_it_ends(void *actor)
{
    for (uint64_t out = (uintptr_t)&out, back = 0;; out++) {
        if (rdl_actor_call(actor, &(rdl_message){&out, .bytes = 8},
                           &(rdl_message){&back, .capacity = 8}, RDL_FOREVER) != RDL_OK)
            return NULL;
        if (back != out)
            return actor;
    }
}

ACTOR_TEST(messages_of_calls_are_never_stolen_and_destroy_frees_the_callers)
{
    rdl_actor *actor = START("a", .queue_capacity = 4);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_until_it_ends, actor), 0);
    while (info_of(actor).processed < 3000)
        assert_status(try_receive(actor, MILLISECOND), RDL_TIMEOUT, "");
    assert_ok(rdl_actor_destroy(actor, PATIENCE));
    for (int i = 0; i < 4; i++) {
        void *wrong = NULL;
        assert_int_equal(pthread_join(threads[i], &wrong), 0);
        assert_null(wrong);
    }
}

ACTOR_TEST(messages_by_reference_are_worked_on_by_a_grid)
{
    static uint32_t words[100003];
    rdl_actor *actor = START("a", .blocks = 3, .threads = 32);
    rdl_buffer *buffer = buffer_of(words, sizeof words);
    for (uint32_t round = 0; round < 3; round++) {
        for (uint32_t i = 0; i < LENGTH(words); i++)
            words[i] = i + round;
        assert_ok(rdl_buffer_write(buffer, 0, words, sizeof words));
        rdl_message request = reference_to(buffer, DOUBLE), reply = {0};
        assert_ok(rdl_actor_call(actor, &request, &reply, PATIENCE));
        assert_true(reply.data == request.data && reply.bytes == sizeof words);
        assert_ok(rdl_buffer_read(buffer, 0, words, sizeof words));
        for (uint32_t i = 0; i < LENGTH(words); i++)
            assert_int_equal(words[i], 2 * (i + round));
    }
    rdl_message beyond = reference_to(buffer, DOUBLE);
    beyond.bytes <<= 8;
    assert_status(rdl_actor_send(actor, &beyond, 0), RDL_INVALID_ARGUMENT, "past the end");
    assert_ok(rdl_buffer_destroy(buffer));
}

ACTOR_TEST(messages_carry_stamps_in_causal_order)
{
    rdl_actor *first = START("first", PLAIN);
    rdl_actor *second = START("second", PLAIN);
    assert_ok(rdl_actor_connect(first, 0, second));
    uint64_t last = 0;
    for (int i = 0; i < 50; i++) {
        rdl_message request = {.tag = FORWARD, .flags = i % 2 ? RDL_MESSAGE_STAMPED : 0},
                    reply = {0};
        assert_ok(rdl_actor_send(first, &request, PATIENCE));
        assert_ok(rdl_actor_receive(second, &reply, PATIENCE));
        assert_true(i % 2 ? last < request.stamp && request.stamp + 4 <= reply.stamp
                          : !reply.stamp);
        last = i % 2 ? reply.stamp : last;
    }
}

ACTOR_TEST(messages_on_a_topic_reach_every_subscriber_or_none)
{
    rdl_topic *topic = NULL;
    rdl_actor *source = START("source", PLAIN);
    rdl_actor *early = START("early", PLAIN);
    rdl_actor *late = LAUNCH("late", .queue_capacity = 1);
    assert_ok(rdl_topic_open(runtime, "news", &topic));
    assert_ok(rdl_topic_subscribe(topic, early));
    assert_ok(rdl_topic_add_publisher(topic, source, 0));
    assert_ok(rdl_topic_subscribe(topic, late));
    assert_status(rdl_topic_subscribe(topic, late), RDL_INVALID_USAGE, "already");
    assert_status(rdl_actor_connect(source, 0, late), RDL_INVALID_USAGE, "news");
    assert_ok(rdl_topic_publish(topic, &(rdl_message){&(uint32_t){1}, .bytes = 4}, 0));
    assert_status(rdl_topic_publish(topic, &(rdl_message){&(uint32_t){9}, .bytes = 4}, 0),
                  RDL_TIMEOUT, "late");
    activated(late);
    for (uint32_t word = 1; word < 6; word++) {
        assert_int_equal(receive_word(early), word);
        assert_int_equal(receive_word(late), word);
        send_word(source, FORWARD, word + 1);
    }
    assert_int_equal(receive_word(late), 6);
    assert_ok(rdl_topic_unsubscribe(topic, late));
    send_word(source, FORWARD, 7);
    assert_int_equal(receive_word(early), 6);
    assert_int_equal(receive_word(early), 7);
    assert_status(try_receive(late, 10 * MILLISECOND), RDL_TIMEOUT, "");
    assert_ok(rdl_actor_destroy(early, PATIENCE));
    send_word(source, FORWARD, 8);
    assert_int_equal(call_word(source, ECHO, 9), 9);
}
