/* A scoring service: a model stays on the device, answers each request in microseconds, and gets
 * new weights while it runs. It takes a GPU if there is one. */
#include <math.h>
#include <time.h>

#include "check.h"

/* scoring_handler.c, compiled as C and embedded as text. */
rdl_handler_function score;
extern const char scoring_handler_source[];

enum {
    FEATURES = 16,
    HIDDEN = 32,
    REQUESTS = 10000
};

static float weights[HIDDEN][FEATURES + 1];

static void make_weights(int version)
{
    for (int unit = 0; unit < HIDDEN; unit++)
        for (int i = 0; i <= FEATURES; i++)
            weights[unit][i] = sinf((float)(version + unit * 31 + i * 7));
}

static double score_on_host(const float *features)
{
    double result = 0;
    for (int unit = 0; unit < HIDDEN; unit++) {
        double sum = 0;
        for (int i = 0; i < FEATURES; i++)
            sum += (double)weights[unit][i] * features[i];
        result += fmax(sum, 0) * weights[unit][FEATURES];
    }
    return result;
}

static double microseconds(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Returns how many scores were wrong. */
static int serve(rdl_actor *model, int version)
{
    int wrong = 0;
    double waited = 0;
    for (int n = 0; n < REQUESTS; n++) {
        float features[FEATURES];
        float result = 0;
        for (int i = 0; i < FEATURES; i++)
            features[i] = cosf((float)(n + i * i));
        rdl_message request = {.data = features, .bytes = sizeof features};
        rdl_message reply = {.data = &result, .capacity = sizeof result};
        double start = microseconds();
        check(rdl_actor_call(model, &request, &reply, TIMEOUT));
        waited += microseconds() - start;
        wrong += !(fabs(result - score_on_host(features)) < 1e-3);
    }
    printf("weights %d: %d requests, %d wrong, %.2f us each\n", version, REQUESTS, wrong,
           waited / REQUESTS);
    return wrong;
}

int main(void)
{
    rdl_runtime *runtime;
    rdl_handler *handler;
    rdl_actor *model;
    rdl_handler_code code = {.struct_size = sizeof code,
                             .name = "score",
                             .function = score,
                             .source = scoring_handler_source};
    rdl_actor_options options = {.struct_size = sizeof options,
                                 .shared_bytes = HIDDEN * sizeof(float),
                                 .state_bytes = sizeof weights};
    check(rdl_runtime_create(NULL, &runtime));
    check(rdl_handler_create(runtime, &code, &handler));
    check(rdl_actor_launch(runtime, "model", handler, &options, &model));
    check(rdl_actor_activate(model));

    int wrong = 0;
    for (int version = 1; version <= 2; version++) {
        /* The actor pauses between two messages, so no request sees half of the new weights. */
        make_weights(version);
        check(rdl_actor_write_state(model, 0, weights, sizeof weights, TIMEOUT));
        wrong += serve(model, version);
    }
    check(rdl_runtime_shutdown(runtime, TIMEOUT));
    return wrong > 0;
}
