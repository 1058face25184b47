/* Training that outlives its ranks. Run it as
 *
 *     roundel run -n 4 --replace 1 example-elastic FILE [STEPS [KILL_AT]]
 *
 * and kill a rank, or let rank 0 kill itself at step KILL_AT. The others shrink their communicator
 * and train on. Every few steps they look for a replacement, and hand it the model. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <roundel/roundel.h>

#include "batch.h"

enum {
    DEFAULT_STEPS = 2000,
    STEPS_BETWEEN_LOOKS = 20,
    REPORTS = 10,
    MOST_RANKS = 4096
};

#define TRY(call)                                                                                  \
    do {                                                                                           \
        rdl_status tried = (call);                                                                 \
        if (tried != RDL_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

/* All that a newcomer needs. */
typedef struct progress {
    model weights;
    optimiser state; /* which counts the steps */
} progress;

typedef struct trainer {
    rdl_comm *comm;
    int rank, ranks;
    int steps, kill_at;
    uint64_t seed;
    text data;
    progress now, received;
    model gradient;
} trainer;

static void must(rdl_status status)
{
    if (status == RDL_OK)
        return;
    (void)fprintf(stderr, "example-elastic: %s\n", rdl_last_error());
    exit(1);
}

static void move_to(trainer *t, rdl_comm *next)
{
    if (t->comm)
        (void)rdl_comm_destroy(t->comm);
    t->comm = next;
    must(rdl_comm_rank(next, &t->rank));
    must(rdl_comm_size(next, &t->ranks));
}

/* The call that failed may have completed on some ranks, and a newcomer has made none. So all take
 * the model of the rank that has got furthest. It arrives beside their own, as this may fail too.
 */
static rdl_status catch_up(trainer *t)
{
    int64_t own = (int64_t)t->now.state.steps * MOST_RANKS + (MOST_RANKS - 1 - t->rank);
    int64_t best = 0;
    TRY(rdl_all_reduce(t->comm, &own, &best, 1, RDL_INT64, RDL_MAX, NULL));
    int root = MOST_RANKS - 1 - (int)(best % MOST_RANKS);
    TRY(rdl_broadcast(t->comm, &t->now, &t->received, sizeof t->now, RDL_UINT8, root, NULL));
    t->now = t->received;
    if (t->rank == 0)
        printf("step %4d  training in %d rank%s\n", t->now.state.steps, t->ranks,
               t->ranks == 1 ? "" : "s");
    return RDL_OK;
}

static rdl_status take_step(trainer *t)
{
    float loss = learn_batch(&t->now.weights, &t->data, t->rank, t->ranks, &t->seed, &t->gradient);
    TRY(rdl_all_reduce(t->comm, t->gradient.all, t->gradient.all, WEIGHT_COUNT, RDL_FLOAT32,
                       RDL_AVERAGE, NULL));
    float rate = LEARNING_RATE * (float)(t->steps - t->now.state.steps) / (float)t->steps;
    model_update(&t->now.weights, &t->gradient, &t->now.state, rate);
    int64_t step = t->now.state.steps;
    if (t->rank == 0 && step * REPORTS / t->steps > (step - 1) * REPORTS / t->steps)
        printf("step %4d  loss %5.3f bits a byte\n", (int)step, loss);
    return RDL_OK;
}

static rdl_status admit_newcomers(trainer *t)
{
    rdl_comm *grown = NULL;
    TRY(rdl_comm_grow(t->comm, NULL, 0, MOST_RANKS, NULL, &grown));
    if (!grown)
        return RDL_OK;
    move_to(t, grown);
    return catch_up(t);
}

static rdl_status compare_weights(trainer *t)
{
    TRY(rdl_broadcast(t->comm, &t->now, &t->received, sizeof t->now.weights, RDL_UINT8, 0, NULL));
    uint8_t same = 1;
    for (size_t i = 0; i < WEIGHT_COUNT; i++)
        same &= t->now.weights.all[i] == t->received.weights.all[i];
    TRY(rdl_all_reduce(t->comm, &same, &same, 1, RDL_UINT8, RDL_AND, NULL));
    if (t->rank == 0)
        printf("%d ranks ended with %s weights.\n", t->ranks, same ? "the same" : "different");
    return RDL_OK;
}

/* Starts, or starts again, from wherever the ranks have got to. */
static rdl_status train(trainer *t)
{
    TRY(catch_up(t));
    while (t->now.state.steps < t->steps) {
        TRY(take_step(t));
        if (t->now.state.steps == t->kill_at && t->rank == 0)
            (void)raise(SIGKILL);
        if (t->now.state.steps % STEPS_BETWEEN_LOOKS == 0)
            TRY(admit_newcomers(t));
    }
    return compare_weights(t);
}

static void recover(trainer *t)
{
    rdl_comm *rest = NULL;
    int lost = -1;
    int count = 0;
    must(rdl_comm_shrink(t->comm, NULL, &rest));
    must(rdl_comm_excluded_ranks(t->comm, &lost, 1, &count));
    move_to(t, rest);
    t->kill_at = 0;
    if (t->rank == 0 && count > 0)
        printf("step %4d  lost rank %d%s\n", t->now.state.steps, lost,
               count > 1 ? " and others" : "");
}

static int number_or(int argc, char **argv, int index, int otherwise)
{
    char *rest = NULL;
    long value = index < argc ? strtol(argv[index], &rest, 10) : otherwise;
    return (rest && *rest) || value < 0 || value > INT32_MAX ? -1 : (int)value;
}

int main(int argc, char **argv)
{
    static trainer t;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    t.steps = number_or(argc, argv, 2, DEFAULT_STEPS);
    t.kill_at = number_or(argc, argv, 3, 0);
    if (argc < 2 || argc > 4 || t.steps < 1 || t.kill_at < 0) {
        (void)fprintf(stderr, "usage: example-elastic FILE [STEPS [KILL_AT]]\n");
        return 2;
    }
    const char *problem = text_read(&t.data, argv[1]);
    if (problem) {
        (void)fprintf(stderr, "example-elastic: cannot train on \"%s\": %s\n", argv[1], problem);
        return 2;
    }
    rdl_comm *first = NULL;
    must(rdl_comm_create_from_env(NULL, NULL, &first)); /* a replacement joins here */
    move_to(&t, first);
    t.seed = (uint64_t)t.rank;
    model_randomise(&t.now.weights, 1);
    rdl_status status = RDL_OK;
    while ((status = train(&t)) == RDL_PEER_LOST || status == RDL_TIMEOUT ||
           status == RDL_ABORTED || status == RDL_REVOKED)
        recover(&t);
    must(status);
    must(rdl_comm_destroy(t.comm));
    return 0;
}
