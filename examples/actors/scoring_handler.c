/* Scores one request with a small network, whose weights are the actor's state. */
#include <roundel/handler.h>

enum {
    FEATURES = 16,
    HIDDEN = 32
};

/* The state holds, for each hidden unit, a weight for each feature and then its output weight. */
RDL_HANDLER(score, turn)
{
    const float *features = (const float *)turn->data;
    const float *weights = (const float *)turn->state;
    float *hidden = (float *)turn->shared;
    if (turn->bytes != FEATURES * sizeof(float))
        return 1;

    /* A loop of this form suits any number of threads: many on a GPU, and one on cpu. */
    for (uint32_t unit = turn->thread; unit < HIDDEN; unit += turn->threads) {
        const float *row = weights + unit * (FEATURES + 1);
        float sum = 0;
        for (int i = 0; i < FEATURES; i++)
            sum += row[i] * features[i];
        hidden[unit] = sum > 0 ? sum * row[FEATURES] : 0;
    }
    rdl_turn_sync(turn);

    float result = 0;
    for (int unit = 0; unit < HIDDEN; unit++)
        result += hidden[unit];
    rdl_turn_reply(turn, &result, sizeof result);
    return 0;
}
