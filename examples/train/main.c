/* Data-parallel training. Run it as `roundel run -n 4 example-train FILE [STEPS]`.
 *
 * Every rank holds the whole model and learns from its own part of the file. After each batch the
 * ranks average their gradients. Roundel gives them all the same bits, so their weights never
 * drift apart, and a second run repeats the first exactly. */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <roundel/roundel.h>

#include "batch.h"

enum {
    DEFAULT_STEPS = 2000,
    MOST_STEPS = 100000000,
    REPORTS = 10,
    SAMPLE_BYTES = 72
};

typedef struct trainer {
    rdl_comm *comm;
    int rank, ranks;
    uint64_t seed;
    text data;
    model weights, gradient;
    optimiser state;
} trainer;

static void must(rdl_status status)
{
    if (status == RDL_OK)
        return;
    (void)fprintf(stderr, "example-train: %s\n", rdl_last_error());
    exit(1);
}

/* Returns the number of steps, or 0 once it has said what is wrong. */
static int64_t read_input(int argc, char **argv, text *data)
{
    char *rest = "";
    int64_t steps = argc == 3 ? strtoll(argv[2], &rest, 10) : DEFAULT_STEPS;
    if (argc < 2 || argc > 3 || *rest || steps < 1 || steps > MOST_STEPS) {
        (void)fprintf(stderr, "usage: example-train FILE [STEPS], with STEPS from 1 to %d\n",
                      MOST_STEPS);
        return 0;
    }
    const char *problem = text_read(data, argv[1]);
    if (problem)
        (void)fprintf(stderr, "example-train: cannot train on \"%s\": %s\n", argv[1], problem);
    return problem ? 0 : steps;
}

/* Only rank 0 reads the file, which may be a pipe, and only it draws the first weights. */
static void share_input(trainer *t)
{
    uint64_t size = t->data.size;
    must(rdl_broadcast(t->comm, &size, &size, 1, RDL_UINT64, 0, NULL));
    t->data.size = size;
    must(rdl_broadcast(t->comm, t->data.bytes, t->data.bytes, size, RDL_UINT8, 0, NULL));
    if (t->rank == 0)
        model_randomise(&t->weights, 1);
    must(
        rdl_broadcast(t->comm, t->weights.all, t->weights.all, WEIGHT_COUNT, RDL_FLOAT32, 0, NULL));
}

/* Returns this rank's mean loss before the step. */
static float take_step(trainer *t, float rate)
{
    float loss = learn_batch(&t->weights, &t->data, t->rank, t->ranks, &t->seed, &t->gradient);
    must(rdl_all_reduce(t->comm, t->gradient.all, t->gradient.all, WEIGHT_COUNT, RDL_FLOAT32,
                        RDL_AVERAGE, NULL));
    model_update(&t->weights, &t->gradient, &t->state, rate);
    return loss;
}

static void report_loss(const trainer *t, int64_t step, double loss)
{
    static const char bar[] = "########################################";
    must(rdl_reduce(t->comm, &loss, &loss, 1, RDL_FLOAT64, RDL_AVERAGE, 0, NULL));
    if (t->rank == 0)
        printf("  step %4" PRId64 "  loss %5.3f bits a byte  %.*s\n", step, loss,
               (int)(5 * loss + 0.5), bar);
    (void)fflush(stdout);
}

static void train(trainer *t, int64_t steps)
{
    double loss = 0;
    for (int64_t step = 1, reported = 0; step <= steps; step++) {
        loss += take_step(t, LEARNING_RATE * (float)(steps + 1 - step) / (float)steps);
        if (step == 1 || step * REPORTS / steps > (step - 1) * REPORTS / steps) {
            report_loss(t, step, loss / (double)(step - reported));
            reported = step;
            loss = 0;
        }
    }
}

static void print_sample(const trainer *t)
{
    unsigned char sample[SAMPLE_BYTES];
    text_copy(&t->data, 0, sample, CONTEXT);
    for (size_t i = CONTEXT; i < sizeof sample; i++)
        sample[i] = model_predict(&t->weights, &sample[i - CONTEXT]);
    printf("From the file's first %d bytes, the model writes:\n  ", CONTEXT);
    text_print(sample, sizeof sample);
    putchar('\n');
}

/* FNV-1a. */
static uint64_t fingerprint(const model *weights)
{
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < sizeof *weights; i++)
        hash = (hash ^ ((const unsigned char *)weights)[i]) * UINT64_C(1099511628211);
    return hash;
}

/* Rank 0 gives the verdict. The others return true. */
static bool weights_agree(const trainer *t)
{
    uint64_t own = fingerprint(&t->weights);
    uint64_t all[t->ranks];
    bool agree = true;
    must(rdl_gather(t->comm, &own, all, 1, RDL_UINT64, 0, NULL));
    if (t->rank != 0)
        return true;
    puts("A hash of each rank's weights:");
    for (int rank = 0; rank < t->ranks; rank++) {
        printf("  rank %d  %016" PRIx64 "\n", rank, all[rank]);
        agree &= all[rank] == own;
    }
    puts(agree ? "All ranks ended with the same weights." : "The ranks' weights differ.");
    return agree;
}

static bool run(trainer *t, int argc, char **argv)
{
    bool speaks = t->rank == 0;
    int64_t steps = speaks ? read_input(argc, argv, &t->data) : 0;
    must(rdl_broadcast(t->comm, &steps, &steps, 1, RDL_INT64, 0, NULL));
    if (steps == 0)
        return !speaks;
    share_input(t);
    if (speaks)
        printf("Training %d weights on %s (%s%zu bytes), in %d rank%s:\n", WEIGHT_COUNT, argv[1],
               t->data.size == TEXT_MOST_BYTES ? "its first " : "", t->data.size, t->ranks,
               t->ranks == 1 ? "" : "s");
    train(t, steps);
    if (speaks)
        print_sample(t);
    return weights_agree(t);
}

int main(int argc, char **argv)
{
    static trainer t;
    (void)setlocale(LC_CTYPE, "");
    must(rdl_comm_create_from_env(NULL, NULL, &t.comm));
    must(rdl_comm_rank(t.comm, &t.rank));
    must(rdl_comm_size(t.comm, &t.ranks));
    t.seed = (uint64_t)t.rank;
    bool succeeded = run(&t, argc, argv);
    must(rdl_comm_destroy(t.comm));
    return succeeded ? 0 : 1;
}
