/* The FIFO between two ranks, with both ends in this process. */
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

#include "link/trays.h"
#include "unit.h"

enum {
    SLOT_BYTES = LINK_LEAST_BYTES_IN_LINES + 2 * LINK_LINE_PAIR,
    STREAM_LENGTH = 50000
};

static char *memory;
static bell bells[2];
static link_end ends[2];

static int open_link(void **state)
{
    (void)state;
    memory = aligned_alloc(LINK_LINE_PAIR, link_bytes(SLOT_BYTES));
    if (!memory)
        return -1;
    memset(memory, 0, link_bytes(SLOT_BYTES));
    for (int side = 0; side < 2; side++)
        link_open(&ends[side], memory, SLOT_BYTES, side, &bells[!side]);
    ends[0].soils = false; /* whatever the processor */
    ends[1].soils = true;
    ends[0].writes_lines = ends[1].writes_lines = true;
    return 0;
}

static int close_link(void **state)
{
    (void)state;
    free(memory);
    return 0;
}

/* A message's signature decides its length and its bytes. */
static size_t length_of(uint64_t signature)
{
    return signature % 3 ? signature * 37 % 201 : signature * 37 % (SLOT_BYTES + 1);
}

static bool try_send(link_end *l, uint64_t signature, bool paired)
{
    link_mailbox *m = link_outbox(l);
    if (!m)
        return false;
    memset(link_outlet(m, length_of(signature)), (int)signature, length_of(signature));
    link_post(l, (link_header){.signature = signature, .scalar = ~signature}, length_of(signature),
              paired);
    return true;
}

static bool is_message(link_mailbox *m, uint64_t signature)
{
    const char *payload = link_payload(m, length_of(signature));
    for (size_t i = 0; i < length_of(signature); i++)
        if (payload[i] != (char)signature)
            return false;
    return m->header.signature == signature && m->header.scalar == ~signature;
}

static void receive(link_end *l, uint64_t signature, bool paired)
{
    link_mailbox *m = link_inbox(l);
    assert_true(m && is_message(m, signature));
    link_release(l, length_of(signature), paired);
}

TEST(a_sender_runs_ahead_by_the_depth_and_no_more)
{
    assert_null(link_inbox(&ends[1]));
    for (uint64_t i = 1; i <= LINK_DEPTH; i++)
        assert_true(try_send(&ends[0], i, false));
    for (uint64_t i = 1; i <= 100; i++) {
        assert_null(link_outbox(&ends[0]));
        receive(&ends[1], i, false);
        assert_true(try_send(&ends[0], i + LINK_DEPTH, false));
    }
}

static void exchange_messages(void)
{
    for (uint64_t i = 1; i <= 300; i++) {
        assert_true(try_send(&ends[0], i, true));
        assert_null(link_inbox(&ends[0]));
        assert_true(try_send(&ends[1], 1000 + i, true));
        receive(&ends[i % 2], i % 2 ? i : 1000 + i, true);
        receive(&ends[!(i % 2)], i % 2 ? 1000 + i : i, true);
    }
}

TEST(paired_messages_cross)
{
    exchange_messages();
}

/* Puts the link in the state that `count` exchanges would have left. */
static void fast_forward(uint64_t count)
{
    for (link_end *l = ends; l < ends + 2; l++) {
        l->sent = l->received = l->known_consumed = count;
        for (uint64_t number = count - LINK_DEPTH; number < count; number++)
            link_mailbox_at(l, number, l->side)->stamp = (number + 1) << LINK_LAG_BITS | 1;
    }
}

TEST(counters_pass_32_bits)
{
    fast_forward((UINT64_C(1) << 24) - 101);
    exchange_messages();
    fast_forward((UINT64_C(1) << 32) - 101);
    exchange_messages();
}

TEST(a_filler_does_not_pass_for_data)
{
    assert_true(try_send(&ends[0], 5, true));
    receive(&ends[1], 5, false);
    const link_mailbox *m = link_inbox(&ends[0]);
    assert_true(m && m->header.signature == 0);
}

TEST(lent_memory_is_in_use_until_its_message_is_released)
{
    assert_non_null(link_outbox(&ends[0]));
    link_post(&ends[0], (link_header){.signature = 1, .place = 4096}, 100, true);
    assert_true(try_send(&ends[1], 2, true));
    receive(&ends[0], 2, true);
    assert_non_null(link_inbox(&ends[1]));
    assert_false(link_consumed(&ends[0], 1));
    link_release(&ends[1], 100, true);
    assert_true(link_consumed(&ends[0], 1));
}

TEST(a_short_reply_soils_the_rest_of_a_long_message)
{
    enum {
        LONG = 111,
        SHORT = 2
    };
    link_mailbox *used = link_next_outbox(&ends[0]);
    for (int round = 0; round <= LINK_DEPTH; round++) {
        assert_true(try_send(&ends[0], LONG, true) && try_send(&ends[1], SHORT, true));
        receive(&ends[0], SHORT, true);
        receive(&ends[1], LONG, true);
    }
    for (size_t at = length_of(SHORT); at < length_of(LONG); at += CACHE_LINE)
        assert_int_equal(used->payload[at], 0);
    assert_int_equal(used->payload[length_of(SHORT) + 1], LONG);
}

static alignas(CACHE_LINE) char varied[SLOT_BYTES + CACHE_LINE];

static link_mailbox *send_varied(link_end *l, size_t skew, size_t bytes, bool paired)
{
    link_mailbox *m = link_outbox(l);
    assert_non_null(m);
    for (size_t i = 0; i < sizeof varied; i++)
        varied[i] = (char)(1 + i % 251);
    link_copy(l, link_outlet(m, bytes), varied + skew, bytes);
    link_post(l, (link_header){.signature = 1}, bytes, paired);
    return m;
}

static void receive_varied(link_end *l, size_t skew, size_t bytes, bool paired)
{
    assert_non_null(link_inbox(l));
    assert_memory_equal(link_payload(link_inbox(l), bytes), varied + skew, bytes);
    link_release(l, bytes, paired);
}

/* Every mailbox is full at once, so a copy that overran its own would spoil the next. */
TEST(a_long_copy_keeps_its_offset_in_the_line)
{
    for (size_t turn = 0; turn < 2 * (size_t)CACHE_LINE; turn++) {
        size_t skew = turn / 2;
        size_t bytes = turn % 2 ? SLOT_BYTES : LINK_LEAST_BYTES_IN_LINES + turn;
        for (int i = 0; i < 2 * LINK_DEPTH; i++) {
            link_mailbox *m = send_varied(&ends[i % 2], skew, bytes, true);
            assert_int_equal((uintptr_t)link_payload(m, bytes) % CACHE_LINE, skew);
        }
        for (int i = 0; i < 2 * LINK_DEPTH; i++)
            receive_varied(&ends[i % 2], skew, bytes, true);
    }
}

TEST(a_long_copy_is_not_soiled_after_it_was_read)
{
    const link_mailbox *used = link_next_outbox(&ends[0]);
    for (int round = 0; round <= LINK_DEPTH; round++) {
        send_varied(&ends[0], 0, SLOT_BYTES, false);
        receive_varied(&ends[1], 0, SLOT_BYTES, false);
    }
    assert_memory_equal(used->payload, varied, SLOT_BYTES);
}

TEST(soil_spares_the_end_of_a_skewed_reply)
{
    ends[0].writes_lines = false;
    for (int round = 0; round <= LINK_DEPTH; round++) {
        send_varied(&ends[0], 0, SLOT_BYTES, true);
        send_varied(&ends[1], CACHE_LINE - 1, LINK_LEAST_BYTES_IN_LINES, true);
        receive_varied(&ends[0], CACHE_LINE - 1, LINK_LEAST_BYTES_IN_LINES, true);
        receive_varied(&ends[1], 0, SLOT_BYTES, true);
    }
}

/* Runs of messages go one way, the other way, or both. Returns its end if all were right. */
static void *stream_messages(void *end)
{
    link_end *l = end;
    bool right = true;
    for (uint64_t i = 1; i <= STREAM_LENGTH; i++) {
        uint64_t sender = i / (1 + i / 1000 % 7) % 3;
        bool paired = sender == 2;
        waiter w = waiter_start(&bells[l->side], true);
        while ((paired || sender == l->side) && !try_send(l, 2 * i + l->side, paired))
            waiter_pause(&w);
        if (sender == l->side)
            continue;
        while (!link_inbox(l))
            waiter_pause(&w);
        right = right && is_message(link_inbox(l), 2 * i + !l->side);
        link_release(l, length_of(2 * i + !l->side), paired);
    }
    return right ? end : NULL;
}

TEST(two_threads_lose_and_spoil_nothing)
{
    pthread_t other;
    void *result = NULL;
    assert_int_equal(pthread_create(&other, NULL, stream_messages, &ends[1]), 0);
    bool right = stream_messages(&ends[0]);
    assert_int_equal(pthread_join(other, &result), 0);
    assert_true(right && result);
}

/* One side of a pair that sends messages on trays. A tray's place is its index + 1. */
typedef struct carrier {
    link_end out;
    link_end in;
    tray_stack trays;
} carrier;

static char trays[TRAYS_A_PAIR][SLOT_BYTES];

static void open_carriers(carrier pair[2])
{
    size_t each = link_bytes(0);
    for (size_t side = 0; side < 2; side++) {
        link_open(&pair[side].out, memory + side * each, 0, (int)side, &bells[!side]);
        link_open(&pair[side].in, memory + !side * each, 0, (int)side, &bells[!side]);
        pair[side].in.soils = side;
        pair[side].trays.count = 0;
        for (uint64_t tray = side; tray < TRAYS_A_PAIR; tray += 2)
            trays_push(&pair[side].trays, tray + 1);
    }
}

/* These return the tray, or 0 if they would have to wait. */
static uint64_t carry_out(carrier *c, int side)
{
    link_mailbox *m = link_outbox(&c->out);
    if (!m)
        return 0;
    trays_collect(&c->trays, m);
    assert_in_range(c->trays.count, 1, TRAYS_A_PAIR);
    uint64_t place = trays_take(&c->trays);
    memset(trays[place - 1], (int)c->out.sent * 2 + side, SLOT_BYTES);
    link_post(&c->out, (link_header){.signature = 1, .place = place}, SLOT_BYTES, false);
    return place;
}

static uint64_t carry_in(carrier *c, int side)
{
    link_mailbox *m = link_inbox(&c->in);
    if (!m)
        return 0;
    uint64_t place = m->header.place;
    assert_int_equal(trays[place - 1][0], (char)(c->in.received * 2 + !side));
    trays_release(&c->trays, &c->in, trays[place - 1], SLOT_BYTES);
    return place;
}

TEST(a_side_with_a_mailbox_has_a_tray_of_its_own)
{
    carrier pair[2];
    open_carriers(pair);
    uint64_t dice = 1;
    for (int turn = 0; turn < STREAM_LENGTH; turn++) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;
        int side = (int)(dice >> 63);
        if (dice >> 62 & 1)
            (void)carry_out(&pair[side], side);
        else
            (void)carry_in(&pair[side], side);
    }
    assert_true(pair[0].in.received > STREAM_LENGTH / 8 && pair[1].in.received > STREAM_LENGTH / 8);
}

TEST(an_exchange_answers_on_the_tray_that_it_read)
{
    carrier pair[2];
    uint64_t read[2] = {0, 0};
    open_carriers(pair);
    for (int turn = 0; turn < 20; turn++) {
        for (int side = 0; side < 2; side++) {
            uint64_t written = carry_out(&pair[side], side);
            assert_true(written != 0 && (turn == 0 || written == read[side]));
        }
        for (int side = 0; side < 2; side++)
            read[side] = carry_in(&pair[side], side);
    }
}

#define WITH_LINK(test) cmocka_unit_test_setup_teardown(test, open_link, close_link)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LINK(a_sender_runs_ahead_by_the_depth_and_no_more),
        WITH_LINK(paired_messages_cross),
        WITH_LINK(counters_pass_32_bits),
        WITH_LINK(a_filler_does_not_pass_for_data),
        WITH_LINK(lent_memory_is_in_use_until_its_message_is_released),
        WITH_LINK(a_short_reply_soils_the_rest_of_a_long_message),
        WITH_LINK(a_long_copy_keeps_its_offset_in_the_line),
        WITH_LINK(a_long_copy_is_not_soiled_after_it_was_read),
        WITH_LINK(soil_spares_the_end_of_a_skewed_reply),
        WITH_LINK(a_side_with_a_mailbox_has_a_tray_of_its_own),
        WITH_LINK(an_exchange_answers_on_the_tray_that_it_read),
        WITH_LINK(two_threads_lose_and_spoil_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
