/* The trial at start-up. A driver may allow access that the machine then drops or garbles, as some
 * IOMMUs and PCI Express switches do. So the leaders sum every rank's staging slot with each kind
 * of launch, which reads and writes through every mapping, and look at the results. */
#include "exec/device/state.h"

/* A busy GPU may keep a kernel waiting, and so may a process that is off its core. */
#define TRIAL_PATIENCE (10 * SECOND)

enum {
    TRIAL_WORDS = PEER_MAX_GPUS * 2 * STAGED_ALIGNMENT / sizeof(uint32_t), /* a share for each */
    TRIAL_BYTES = TRIAL_WORDS * sizeof(uint32_t)
};

static uint32_t word_of(uint64_t rank, uint32_t index)
{
    return (uint32_t)(rank + 1) * 0x9e3779b9U ^ index * 0x85ebca6bU;
}

static uint64_t own_ranks(const device_executor *x)
{
    return x->gpus.ranks_on[x->gpus.gpu_of[x->rank]];
}

static int64_t trial_deadline(const device_executor *x)
{
    int64_t half = start_up_patience(x) / 2; /* the other ranks are waiting for the verdict */
    return clock_deadline(half < TRIAL_PATIENCE ? half : TRIAL_PATIENCE);
}

/* Ends a stride, and waits for the process's other leaders to end theirs. One of them may be held
 * up by this leader's kernel, which only calling the trial off would end. */
static rdl_status fall_in(device_executor *x)
{
    int64_t deadline = trial_deadline(x);
    uint32_t strides = atomic_fetch_add(&x->pages[x->rank].strides, 1) + 1;
    FOR_EACH_RANK (leader, x->gpus.leaders & x->in_process) {
        const _Atomic uint32_t *theirs = &x->pages[leader].strides;
        TRY(await_word(x, theirs, strides, deadline));
        REQUIRE(atomic_load(theirs) >= strides, "a trial of peer memory got no answer");
    }
    return RDL_OK;
}

static rdl_status launch_sum(device_executor *x, bool one_shot)
{
    team_args sum = {
        .table = control_address(x, table_of_gpu(x, x->gpus.gpu_of[x->rank])),
        .counter = x->workspace,
        .length = TRIAL_BYTES,
        .work = TEAM_REDUCE,
        .type = RDL_UINT32,
        .op = RDL_SUM,
        .ranks = (uint8_t)x->size,
    };
    FOR_EACH_RANK (rank, own_ranks(x)) {
        uint64_t slot = one_shot ? x->pages[rank].staging_view : staging_place(x);
        sum.members[rank].operands = (team_operands){slot, slot, 0};
    }
    for (peers_begin_round(x, &sum, one_shot); sum.role != TEAM_ALONE;) {
        TRY(peers_launch(x, &sum, false, x->order.own_stream));
        TRY(fall_in(x));
    }
    return RDL_OK;
}

static rdl_status launch_sums(device_executor *x, int count)
{
    uint32_t words[TRIAL_WORDS];
    TRY(order_ensure_own_stream(&x->order));
    FOR_EACH_RANK (rank, own_ranks(x)) {
        for (uint32_t i = 0; i < TRIAL_WORDS; i++)
            words[i] = word_of(rank, i);
        TRY(DEVICE(x, copy_now, x->pages[rank].staging_view, (uintptr_t)words, TRIAL_BYTES));
    }
    TRY(fall_in(x));
    for (int sum = 0; sum < count; sum++)
        TRY(launch_sum(x, sum > 0));
    return RDL_OK;
}

/* The tables are of no more use after this, and nobody waits for this rank's strides. */
static void call_off(device_executor *x)
{
    atomic_store(&x->pages[x->rank].strides, UINT32_MAX);
    for (int gpu = 0; gpu < x->gpus.count; gpu++) {
        __atomic_store_n(&table_of_gpu(x, gpu)->failed, 1, __ATOMIC_SEQ_CST);
        __atomic_store_n(&table_of_gpu(x, gpu)->seats[0].flag.aborted, 1, __ATOMIC_SEQ_CST);
    }
}

static rdl_status await_sums(device_executor *x, bool *late)
{
    int64_t deadline = trial_deadline(x);
    bool passed = false;
    TRY(DEVICE(x, event_record, x->order.end, x->order.own_stream));
    x->order.last = x->order.end;
    for (waiter w = waiter_start(NULL, true);; waiter_pause(&w)) {
        TRY(DEVICE(x, event_query, x->order.end, &passed));
        if (passed)
            return RDL_OK;
        TRY(start_up_error(x));
        *late = clock_now() > deadline;
        if (*late)
            call_off(x);
    }
}

static rdl_status check_sums(device_executor *x, int count)
{
    uint32_t words[TRIAL_WORDS];
    FOR_EACH_RANK (rank, own_ranks(x)) {
        TRY(DEVICE(x, copy_now, (uintptr_t)words, x->pages[rank].staging_view, TRIAL_BYTES));
        for (uint32_t i = 0; i < TRIAL_WORDS; i++) {
            uint32_t expected = 0;
            for (uint64_t giver = 0; giver < (uint64_t)x->size; giver++)
                expected += word_of(giver, i);
            REQUIRE(words[i] == (count == 1 ? expected : expected * (uint32_t)x->size),
                    "a trial of peer memory gave a wrong result");
        }
    }
    return RDL_OK;
}

static rdl_status run_trial(device_executor *x)
{
    int count = x->size <= ONE_SHOT_RANKS ? 2 : 1;
    bool late = false;
    rdl_status launched = launch_sums(x, count);
    if (launched != RDL_OK)
        call_off(x);
    if (x->order.own_stream)
        TRY(await_sums(x, &late));
    TRY(launched);
    const team_table *table = table_of_gpu(x, x->gpus.gpu_of[x->rank]);
    REQUIRE(!__atomic_load_n(&table->failed, __ATOMIC_ACQUIRE), "a trial of peer memory %s",
            late ? "got no answer" : "was called off by another rank");
    return check_sums(x, count);
}

rdl_status peers_try(device_executor *x)
{
    gate_enter();
    rdl_status status = run_trial(x);
    gate_exit();
    return status;
}
