/* The exchange kernel. All ranks are in this process, and their passes take turns on one stream. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/wait.h"
#include "device/kernels/rules.h"
#include "reduce/inputs.h"
#include "rig.h"

enum {
    RANKS = 3,
    FIELD_BYTES = 64 << 20
};

typedef struct board {
    exchange_desk desks[RANKS];
    alignas(EXCHANGE_SHEET_ALIGNMENT) char sheets[EXCHANGE_LANES * 2 * EXCHANGE_SHEET_ALIGNMENT];
} board;

typedef struct transfer {
    size_t to;
    size_t from;
    size_t bytes;
} transfer;

typedef struct world {
    field memory;
    pinned board_memory;
    board *board;
    void *progress; /* exchange_progress[RANKS] */
    exchange_args args[RANKS];
    size_t slots[RANKS][RANKS]; /* offsets in the field, or 0 before the first use */
    transfer transfers[RANKS * EXCHANGE_MAX_MESSAGES];
    int transfer_count;
} world;

static int world_create(void **state)
{
    static const exchange_progress zeros[RANKS];
    world *w = calloc(1, sizeof *w);
    assert_non_null(w);
    w->memory = field_create(FIELD_BYTES);
    w->board_memory = pinned_create(sizeof *w->board);
    w->board = w->board_memory.host;
    assert_int_equal(sizeof w->board->sheets, EXCHANGE_LANES * exchange_sheet_bytes(RANKS));
    assert_ok(device->ops->alloc(device, sizeof zeros, &w->progress));
    assert_ok(
        device->ops->copy_now(device, (uintptr_t)w->progress, (uintptr_t)zeros, sizeof zeros));
    random_seed(2);
    *state = w;
    return 0;
}

static void abort_all(world *w)
{
    exchange_abort(w->board->desks, w->board->sheets, RANKS);
}

static int world_destroy(void **state)
{
    world *w = *state;
    /* A test that failed may have left a pass waiting. */
    abort_all(w);
    assert_ok(device->ops->free(device, w->progress));
    pinned_destroy(w->board_memory);
    field_destroy(&w->memory);
    free(w);
    return 0;
}

/* The channels keep their counts from one exchange to the next. */
static void begin_exchange(world *w, uint32_t piece_bytes)
{
    w->memory.used = 0;
    w->transfer_count = 0;
    memset(w->slots, 0, sizeof w->slots);
    for (int r = 0; r < RANKS; r++)
        w->args[r] = (exchange_args){
            .desks = w->board_memory.address + offsetof(board, desks),
            .sheets = w->board_memory.address + offsetof(board, sheets),
            .progress = (uintptr_t)w->progress + r * sizeof(exchange_progress),
            .serial = w->args[r].serial + 1,
            .piece_bytes = piece_bytes,
            .ranks = RANKS,
            .rank = (uint8_t)r,
            .lanes = 1,
            .first_pass = true,
        };
}

static void append(exchange_args *args, exchange_message message)
{
    message.predecessor = EXCHANGE_NO_PREDECESSOR;
    for (uint8_t i = 0; i < args->message_count; i++)
        if (args->messages[i].peer == message.peer && args->messages[i].sending == message.sending)
            message.predecessor = i;
    args->messages[args->message_count++] = message;
    uint32_t lanes = exchange_lanes(message.bytes, args->piece_bytes);
    args->lanes = (uint8_t)(lanes > args->lanes ? lanes : args->lanes);
}

static size_t slot_bytes(const world *w)
{
    return (size_t)EXCHANGE_LANES * EXCHANGE_SLOTS * w->args[0].piece_bytes;
}

static void post(world *w, uint8_t sender, uint8_t receiver, size_t bytes, exchange_role role)
{
    static const uint8_t answers[] = {EXCHANGE_STAGE, EXCHANGE_FETCH, EXCHANGE_OFFER};
    size_t from = field_take(&w->memory, bytes, random_below(2) * random_below(32));
    size_t to = field_take(&w->memory, bytes, random_below(2) ? from % 16 : random_below(32));
    w->transfers[w->transfer_count++] = (transfer){to, from, bytes};
    bool staged = role == EXCHANGE_STAGE;
    size_t *slots = &w->slots[sender][receiver];
    if (staged && !*slots)
        *slots = field_take(&w->memory, slot_bytes(w), 0);
    uint64_t base = w->memory.address;
    append(&w->args[sender], (exchange_message){.local = base + from,
                                                .remote = base + (staged ? *slots : to),
                                                .bytes = bytes,
                                                .peer = receiver,
                                                .sending = true,
                                                .role = role});
    append(&w->args[receiver], (exchange_message){.local = base + to,
                                                  .remote = base + (staged ? *slots : from),
                                                  .bytes = bytes,
                                                  .peer = sender,
                                                  .role = answers[role]});
}

static void launch_pass(world *w, int rank, bool last)
{
    w->args[rank].last_pass = last;
    assert_ok(device->ops->launch_exchange(device, &w->args[rank], stream));
    w->args[rank].first_pass = false;
}

static bool is_complete(const world *w, int rank)
{
    return w->board->desks[rank].completed == w->args[rank].serial;
}

/* As a real stream does, a rank makes a further pass only after its doorbell has rung. */
static bool pass_if_rung(world *w, int rank)
{
    kernel_flag *doorbell = &w->board->desks[rank].doorbell;
    if (is_complete(w, rank) || !(w->args[rank].first_pass || doorbell->value))
        return false;
    doorbell->value = 0;
    launch_pass(w, rank, false);
    synchronize();
    assert_int_equal(doorbell->value, is_complete(w, rank));
    return true;
}

static void check_transfers(world *w)
{
    field *f = &w->memory;
    field_download(f);
    for (const transfer *t = w->transfers; t < w->transfers + w->transfer_count; t++)
        memcpy(f->expected + t->to, f->expected + t->from, t->bytes);
    for (int pair = 0; pair < RANKS * RANKS; pair++) {
        size_t slots = w->slots[pair / RANKS][pair % RANKS];
        if (slots)
            memcpy(f->expected + slots, f->found + slots, slot_bytes(w));
    }
    field_compare(f, "after the exchange");
}

static void run_exchange(world *w)
{
    field_upload(&w->memory);
    for (bool passed = true; passed;) {
        passed = false;
        int first = (int)random_below(RANKS);
        for (int i = 0; i < RANKS; i++)
            passed |= pass_if_rung(w, (first + i) % RANKS);
    }
    for (int r = 0; r < RANKS; r++) {
        assert_true(is_complete(w, r));
        w->board->desks[r].doorbell.value = 0;
        launch_pass(w, r, r == 0);
        synchronize();
        assert_int_equal(w->board->desks[r].doorbell.value, 1);
    }
    check_transfers(w);
}

static void each_role_moves_each_size(void **state)
{
    const size_t row = EXCHANGE_LANES * 64;
    const size_t sizes[] = {0, 1, 15, 64, 65, 1000, row, row + 1, 5 * row + 77};
    for (exchange_role role = EXCHANGE_STAGE; role <= EXCHANGE_FETCH; role++)
        for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
            begin_exchange(*state, 64);
            post(*state, 0, 1, sizes[i], role);
            run_exchange(*state);
        }
}

static void large_pieces_arrive_whole(void **state)
{
    for (int i = 0; i < 12; i++) {
        begin_exchange(*state, 80000);
        post(*state, 2, 0, 200000 + random_below(200000), i % 3);
        run_exchange(*state);
    }
}

static void a_group_keeps_each_channel_in_order(void **state)
{
    const int message_counts[] = {2, 5, 9, 14, 30, EXCHANGE_MAX_MESSAGES};
    for (size_t i = 0; i < sizeof message_counts / sizeof message_counts[0]; i++) {
        begin_exchange(*state, 48);
        for (int m = 0; m < message_counts[i]; m++) {
            uint8_t peer = (uint8_t)(1 + random_below(RANKS - 1));
            bool sends = random_below(2);
            size_t bytes = random_below(random_below(8) ? 300 : 20000);
            post(*state, sends ? 0 : peer, sends ? peer : 0, bytes, random_below(3));
        }
        run_exchange(*state);
    }
}

/* The other end has no message, and no pass. */
static void a_rank_takes_in_one_pass_and_tells_nobody(void **state)
{
    world *w = *state;
    begin_exchange(w, 64);
    post(w, 0, 1, 20000, EXCHANGE_FETCH);
    post(w, 2, 0, 77, EXCHANGE_OFFER);
    w->args[0].messages[0].role = w->args[0].messages[1].role = EXCHANGE_TAKE;
    field_upload(&w->memory);
    board expected = *w->board;
    launch_pass(w, 0, false);
    check_transfers(w);
    expected.desks[0].completed = w->args[0].serial;
    expected.desks[0].doorbell.value = 1;
    assert_memory_equal(w->board, &expected, sizeof expected);
}

static void start_waiting_for_an_offer(world *w)
{
    begin_exchange(w, 64);
    post(w, 0, 1, 100, EXCHANGE_OFFER);
    field_upload(&w->memory);
    launch_pass(w, 1, true);
    assert_false(drains_within(50 * MILLISECOND));
}

static void the_last_pass_waits_for_its_peer(void **state)
{
    world *w = *state;
    start_waiting_for_an_offer(w);
    for (uint32_t lane = 0; lane < w->args[1].lanes; lane++) {
        exchange_sheet *sheet = exchange_sheet_at((uintptr_t)w->board->sheets, RANKS, lane);
        __atomic_store_n(&sheet->channels[0 * RANKS + 1].sender_moves, 1, __ATOMIC_RELEASE);
    }
    assert_true(drains_within(10 * SECOND));
    check_transfers(w);
    assert_true(is_complete(w, 1));
}

static void an_abort_ends_the_last_pass(void **state)
{
    world *w = *state;
    start_waiting_for_an_offer(w);
    abort_all(w);
    assert_true(drains_within(10 * SECOND));
    field_download(&w->memory);
    field_compare(&w->memory, "after the abort");
    assert_false(is_complete(w, 1));
}

static void an_aborted_pass_touches_nothing(void **state)
{
    world *w = *state;
    begin_exchange(w, 64);
    post(w, 0, 1, 1000, EXCHANGE_STAGE);
    run_exchange(w);

    begin_exchange(w, 64);
    post(w, 0, 1, 1000, EXCHANGE_STAGE);
    field_upload(&w->memory);
    w->board->desks[0].doorbell.value = 0;
    abort_all(w);
    board before = *w->board;
    launch_pass(w, 0, false);
    launch_pass(w, 0, true);
    field_download(&w->memory);
    field_compare(&w->memory, "after the aborted passes");
    assert_memory_equal(w->board, &before, sizeof before);
}

#define WORLD_TEST(name) cmocka_unit_test_setup_teardown(name, world_create, world_destroy)

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        WORLD_TEST(each_role_moves_each_size),
        WORLD_TEST(large_pieces_arrive_whole),
        WORLD_TEST(a_group_keeps_each_channel_in_order),
        WORLD_TEST(a_rank_takes_in_one_pass_and_tells_nobody),
        WORLD_TEST(the_last_pass_waits_for_its_peer),
        WORLD_TEST(an_abort_ends_the_last_pass),
        WORLD_TEST(an_aborted_pass_touches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
