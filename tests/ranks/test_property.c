/* Random calls of every kind against the oracle, bit for bit.
 *
 * PROPERTY_SEED picks other calls, and PROPERTY_SCALE multiplies their number. A test's calls
 * depend on those two and on its name alone, so a failure repeats when that test is run by itself.
 * PROPERTY_MAP_FIRST=1 is for runs under compute-sanitizer: see map_arenas().
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "property/attempt.h"
#include "property/float_mode.h"
#include "property/random.h"

enum {
    SIZE_COUNT = 10, /* 1 to 9 ranks, and 16 */
    LAYOUT_COUNT = 4,
    MOST_GROUPED = 3,
    CASES_PER_SETTING = SANITIZED ? 6 : 8,
    LARGE_EVERY = 61
};

static const char *const algorithms[] = {"direct",  "two_shot",    "tree",
                                         "ring",    "broadcasts",  "doubling",
                                         "halving", "binary_tree", "relay"};

static const char *const host_settings[] = {"algorithm=auto",
                                            "algorithm=auto slot=1KiB vector=scalar",
                                            "algorithm=direct check_pointers=on",
                                            "algorithm=direct slot=1KiB",
                                            "algorithm=two_shot",
                                            "algorithm=two_shot slot=4KiB",
                                            "algorithm=tree",
                                            "algorithm=tree slot=2KiB",
                                            "algorithm=ring",
                                            "algorithm=ring slot=1KiB",
                                            "algorithm=broadcasts",
                                            "algorithm=broadcasts slot=4KiB",
                                            "algorithm=doubling",
                                            "algorithm=doubling slot=1KiB",
                                            "algorithm=halving",
                                            "algorithm=halving slot=1KiB",
                                            "algorithm=binary_tree slot=2KiB",
                                            "algorithm=relay",
                                            "algorithm=relay slot=1KiB"};
static const char *const device_settings[] = {"max_blocks=auto", "staging=64KiB",
                                              "staging=200KiB max_blocks=3"};

/* What has been compared so far, shared by all ranks of all tests. */
typedef struct coverage {
    atomic_int tests;
    atomic_int combinations[COMBINATION_LIMIT];
    atomic_int algorithms[LENGTH(algorithms)];
} coverage;

static coverage *coverage_by_place;

__attribute__((constructor)) static void share_coverage(void)
{
    coverage_by_place = mmap(NULL, (CUDA + 1) * sizeof(coverage), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (coverage_by_place == MAP_FAILED)
        abort();
}

typedef struct campaign {
    rank *ranks;
    uint64_t seed;
    const char *settings;
    int deck[COMBINATION_LIMIT]; /* every valid combination, shuffled */
    size_t deck_size;
    arena arenas[MOST_RANKS];
    attempt attempts[MOST_GROUPED][MOST_RANKS];
} campaign;

static uint64_t number_variable(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    char *end = NULL;
    if (!text)
        return fallback;
    uint64_t value = strtoull(text, &end, 0);
    if (end == text || *end)
        FAIL("%s is \"%s\", which is not a number", name, text);
    return value;
}

static campaign *start_campaign(rank *me)
{
    campaign *c = calloc(1, sizeof *c);
    CHECK(c);
    c->ranks = me;
    c->seed = number_variable("PROPERTY_SEED", 1);
    c->settings = "";
    uint64_t state = c->seed;
    for (int combination = 0; combination < COMBINATION_LIMIT; combination++) {
        if (!trial_set_combination(&(trial){0}, combination))
            continue;
        size_t position = random_below(&state, c->deck_size + 1);
        c->deck[c->deck_size++] = c->deck[position];
        c->deck[position] = combination;
    }
    for (int r = 0; r < me->driven; r++)
        arena_create(&c->arenas[r], &me[r]);
    return c;
}

static void describe(const campaign *c, uint64_t number, const attempt *a, int grouped)
{
    char prefix[160];
    (void)snprintf(prefix, sizeof prefix, "PROPERTY_SEED=%ju, case %ju (%s; group of %d)",
                   (uintmax_t)c->seed, (uintmax_t)number, c->settings, grouped);
    attempt_set_context(a, prefix);
}

static void prepare(campaign *c, const trial *trials, int count)
{
    for (int r = 0; r < c->ranks->driven; r++) {
        c->arenas[r].used = 0;
        for (int i = 0; i < count; i++)
            attempt_prepare(&c->attempts[i][r], &c->ranks[r], &trials[i], &c->arenas[r]);
    }
    /* CUDA may put one thread's copy behind another's wait for a rank in a different process. */
    if (c->ranks->place == CUDA && c->ranks->layout == MIXED)
        meet(c->ranks);
}

static void make_calls(campaign *c, uint64_t number, int count)
{
    rank *me = c->ranks;
    uint64_t state = random_derive(c->attempts[0]->trial.seed, me->index);
    int mode = (int)random_below(&state, FLOAT_MODE_COUNT);
    bool submitted = !me->device && random_below(&state, 6) == 0;
    bool grouped = submitted || count > 1 || me->driven > 1;
    rdl_request *request = NULL;
    float_mode_enter(mode);
    if (grouped)
        CHECK_OK(rdl_group_start());
    for (int r = 0; r < me->driven; r++) {
        for (int i = 0; i < count; i++) {
            describe(c, number, &c->attempts[i][r], count);
            attempt_call(&c->attempts[i][r]);
        }
    }
    if (grouped)
        CHECK_OK(submitted ? rdl_group_submit(&request) : rdl_group_end());
    if (submitted)
        CHECK_OK(rdl_request_wait(request));
    float_mode_leave(mode);
}

/* A call counts only if it moved data between ranks. */
static void record_coverage(const rank *me, const trial *t, int combination)
{
    coverage *covered = &coverage_by_place[me->place];
    const char *algorithm = "";
    if (me->index != 0 || me->size == 1 || t->count == 0)
        return;
    covered->combinations[combination]++;
    if (t->operation >= RDL_BARRIER)
        return;
    CHECK_OK(rdl_comm_algorithm(me->comm, t->operation, t->count, t->type, &algorithm));
    for (size_t i = 0; i < LENGTH(algorithms); i++)
        covered->algorithms[i] += strcmp(algorithm, algorithms[i]) == 0;
}

/* A case's first call is the next in the deck. Some cases group it with others. */
static void run_case(campaign *c, uint64_t number)
{
    uint64_t state = random_derive(c->seed, number);
    bool large = number % LARGE_EVERY == 0;
    int count = large || random_below(&state, 4) ? 1 : 2 + (int)random_below(&state, 2);
    trial trials[MOST_GROUPED];
    int combinations[MOST_GROUPED];
    for (int i = 0; i < count; i++) {
        combinations[i] = c->deck[(i == 0 ? number : random_next(&state)) % c->deck_size];
        trials[i] = (trial){.seed = random_next(&state), .size = c->ranks->size};
        trial_set_combination(&trials[i], combinations[i]);
        do {
            trials[i].seed = random_next(&state);
            trial_draw_shape(&trials[i], large ? LARGE_TRIAL_BYTES : SMALL_TRIAL_BYTES);
        } while (i == 0 && trials[i].count == 0 && number / c->deck_size % 2 == 0);
    }
    prepare(c, trials, count);
    make_calls(c, number, count);
    for (int i = 0; i < count; i++) {
        for (int r = 0; r < c->ranks->driven; r++) {
            describe(c, number, &c->attempts[i][r], count);
            const char *difference = attempt_compare(&c->attempts[i][r]);
            CHECK_OK(rdl_comm_error(c->ranks[r].comm));
            if (difference)
                FAIL("%s", difference);
        }
        record_coverage(c->ranks, &trials[i], combinations[i]);
    }
}

/* Tests take consecutive stretches of the deck, so that together they go through all of it. */
static uint64_t test_number(const rank *me)
{
    int size_number = me->size == MOST_RANKS ? SIZE_COUNT - 1 : me->size - 1;
    return (uint64_t)size_number * LAYOUT_COUNT + (uint64_t)__builtin_ctz(me->layout);
}

/* A new communicator inherits what its settings leave out. */
static void change_settings(rank *me, const char *settings)
{
    char whole[128];
    (void)snprintf(whole, sizeof whole, "slot=auto vector=auto check_pointers=off %s", settings);
    reconfigure(me, whole);
}

/* compute-sanitizer checks a kernel against what was mapped at its launch, and a leader may launch
 * before a later rank has shown its buffer. So each rank in turn shows its arena before the others
 * call. They pass memory that is staged. */
static void map_arenas(campaign *c, memory_kind kind)
{
    rank *me = c->ranks;
    for (int root = 0; root < me->size; root++) {
        const call beyond_one_shot = {RDL_BROADCAST, 48 * KIB, RDL_UINT8, .root = root};
        bool shows = root == me->index;
        void *buffer = c->arenas->memory[shows ? kind : MEMORY_ORDINARY];
        if (!shows)
            meet(me);
        CHECK_OK(make_call(me, beyond_one_shot, buffer, buffer));
        if (shows)
            meet(me);
        CHECK_OK(rdl_comm_synchronize(me->comm));
    }
}

/* With each of the settings, a small all-reduce must take an algorithm whose name has `path`. */
static void call_with_each(rank *me, const char *const *settings, size_t setting_count,
                           const char *path)
{
    campaign *c = start_campaign(me);
    uint64_t cases = CASES_PER_SETTING * number_variable("PROPERTY_SCALE", 1);
    if (me->device)
        cases *= 2;
    uint64_t number = test_number(me) * setting_count * cases;
    for (const char *const *end = settings + setting_count; settings < end; settings++) {
        /* Threads inherit the mode of the thread that starts them. */
        float_mode_enter(FLOAT_MODE_COUNT - 1);
        change_settings(me, *settings);
        float_mode_leave(FLOAT_MODE_COUNT - 1);
        c->settings = *settings;
        CHECK_CONTAINS(algorithm_for(me->comm, RDL_ALL_REDUCE, 1), path);
        if (me->device && me->layout == PROCESSES && number_variable("PROPERTY_MAP_FIRST", 0)) {
            map_arenas(c, MEMORY_BUFFER);
            if (me->place != CUDA) /* the cpu device exports these too */
                map_arenas(c, MEMORY_SHARED);
        }
        for (uint64_t i = 0; i < cases; i++)
            run_case(c, number++);
    }
    free(c);
}

static void random_calls(rank *me)
{
    if (me->device)
        call_with_each(me, device_settings, LENGTH(device_settings), "");
    else
        call_with_each(me, host_settings, LENGTH(host_settings), "");
    coverage_by_place[me->place].tests += me->index == 0;
}

/* The variant is the number of ranks on each. A GPU's ranks are not neighbours. */
static void on_pretended_gpus(rank *me)
{
    static const char *const others[] = {"", "staging=64KiB", "algorithm=two_shot max_blocks=3"};
    char texts[LENGTH(others)][64];
    const char *settings[LENGTH(others)];
    for (size_t i = 0; i < LENGTH(others); i++) {
        (void)snprintf(texts[i], sizeof texts[i], "pretend_gpus=%d %s", me->size / me->variant,
                       others[i]);
        settings[i] = texts[i];
    }
    call_with_each(me, settings, LENGTH(settings), "peer_");
    CHECK_CONTAINS(algorithm_for(me->comm, RDL_ALL_REDUCE, 1), "peer_two_shot");
}

static void through_host_memory(rank *me)
{
    static const char *const settings[] = {"peer_access=off", "peer_access=off staging=64KiB"};
    call_with_each(me, settings, LENGTH(settings), "leader");
}

static bool goes_in_tiers(const trial *t)
{
    return t->op < PREMUL_HOST &&
           (t->operation == RDL_ALL_REDUCE || t->operation == RDL_ALL_GATHER ||
            t->operation == RDL_REDUCE_SCATTER);
}

/* Every combination that can go that way leads a case. Calls of other kinds follow in groups. */
static void in_tiers(rank *me)
{
    static const char *const settings[] = {"algorithm=two_shot",
                                           "algorithm=two_shot staging=64KiB"};
    campaign *c = start_campaign(me);
    uint64_t part = test_number(me) + me->place;
    for (size_t i = 0; i < LENGTH(settings); i++) {
        change_settings(me, settings[i]);
        c->settings = settings[i];
        CHECK_CONTAINS(algorithm_for(me->comm, RDL_ALL_GATHER, 1), "tiered");
        for (uint64_t number = (part + i) % 2; number < c->deck_size; number += 2) {
            trial t = {0};
            trial_set_combination(&t, c->deck[number]);
            if (goes_in_tiers(&t))
                run_case(c, number + 2 * part * c->deck_size);
        }
    }
    free(c);
}

static void random_calls_covered_everything(rank *me)
{
    const coverage *covered = &coverage_by_place[me->place];
    if (covered->tests < SIZE_COUNT * LAYOUT_COUNT)
        skip_test("not every random_calls test has passed in this run");
    for (int combination = 0; combination < COMBINATION_LIMIT; combination++) {
        trial t = {0};
        if (trial_set_combination(&t, combination) && covered->combinations[combination] == 0)
            FAIL("no test before this one compared %s of %s with %s",
                 rdl_collective_name(t.operation), rdl_type_name(t.type), trial_operator_name(&t));
    }
    for (size_t i = 0; i < LENGTH(algorithms) && !me->device; i++)
        if (covered->algorithms[i] == 0)
            FAIL("no test before this one used the algorithm %s", algorithms[i]);
}

/* Whether a few calls all give what the oracle does when it works in `order`. */
static bool matches_oracle(campaign *c, rdl_type type, rdl_op op, oracle_order order)
{
    trial t = {.operation = RDL_ALL_REDUCE, .type = type, .op = (int)op, .order = order};
    bool matches = true;
    t.size = c->ranks->size;
    t.count = 1000;
    for (uint64_t number = 0; number < 16; number++) {
        t.seed = random_derive(c->seed, number);
        prepare(c, &t, 1);
        make_calls(c, number, 1);
        matches = !attempt_compare(c->attempts[0]) && matches;
    }
    return matches;
}

/* Sums of float8_e4m3 are exact in float32, so they come out the same in any order. */
static void another_order_is_noticed(rank *me)
{
    static const rdl_type types[] = {RDL_FLOAT16, RDL_BFLOAT16, RDL_FLOAT32, RDL_FLOAT64,
                                     RDL_FLOAT8_E5M2};
    campaign *c = start_campaign(me);
    for (size_t i = 0; i < LENGTH(types); i++) {
        CHECK(matches_oracle(c, types[i], RDL_SUM, ORDER_SPECIFIED));
        CHECK(!matches_oracle(c, types[i], RDL_SUM, ORDER_LEFT_TO_RIGHT));
    }
    CHECK(matches_oracle(c, RDL_FLOAT32, RDL_PRODUCT, ORDER_SPECIFIED));
    CHECK(!matches_oracle(c, RDL_FLOAT32, RDL_PRODUCT, ORDER_LEFT_TO_RIGHT));
    free(c);
}

static const scenario scenarios[] = {
    {SCENARIO(random_calls, EVERYWHERE, CONCURRENT | ONE_THREAD, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16)},
    {SCENARIO(random_calls_covered_everything, EVERYWHERE, PROCESSES, 1), .unjoined = true},
    {VARIANT("on_pretended_gpus/alone", on_pretended_gpus, CPU | CUDA, PROCESSES | THREADS, 2, 3, 4,
             8),
     .variant = 1, .one_host = true},
    {VARIANT("on_pretended_gpus/in_twos", on_pretended_gpus, CPU | CUDA, PROCESSES | THREADS, 4, 6,
             8, 16),
     .variant = 2, .one_host = true},
    {SCENARIO(through_host_memory, CPUS, CONCURRENT | ONE_THREAD, 2, 6), .one_host = true},
    {VARIANT("in_tiers/as_placed", in_tiers, DEVICES, PROCESSES | MIXED, 4, 6, 8, 12),
     .in_tiers = true},
    {VARIANT("in_tiers/on_pretended_gpus", in_tiers, CPU | CUDA, PROCESSES | MIXED, 4, 8),
     .settings = "pretend_gpus=2", .in_tiers = true},
    {SCENARIO(another_order_is_noticed, EVERYWHERE, PROCESSES, 4, 7)},
};

SUITE(property, scenarios);
