#include "model.h"

#include <math.h>
#include <string.h>

/* Each layer's input ends with a constant 1, which meets the bias. */
typedef struct activations {
    float input[INPUTS + 1];
    float hidden[HIDDEN + 1];
    float chance[BYTE_VALUES];
} activations;

/* Loops in groups of this many get vector instructions at -O2, with no change to their rounding. */
enum {
    LANES = 8
};

static void add_scaled(float *restrict to, const float *restrict from, float scale, int count)
{
    for (const float *end = from + count; from < end; from += LANES, to += LANES)
        for (int lane = 0; lane < LANES; lane++)
            to[lane] += scale * from[lane];
}

static float dot(const float *left, const float *right, int count)
{
    float sums[LANES] = {0};
    for (const float *end = left + count; left < end; left += LANES, right += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += left[lane] * right[lane];
    for (int lane = 1; lane < LANES; lane++)
        sums[0] += sums[lane];
    return sums[0];
}

double random_fraction(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return ldexp((double)(*seed >> 11), -53);
}

void model_randomise(model *weights, uint64_t seed)
{
    for (size_t i = 0; i < WEIGHT_COUNT; i++)
        weights->all[i] = (float)(0.2 * random_fraction(&seed) - 0.1);
}

/* Returns the index of the largest. */
static int softmax(float *scores)
{
    int best = 0;
    for (int i = 1; i < BYTE_VALUES; i++)
        best = scores[i] > scores[best] ? i : best;
    float top = scores[best];
    float total = 0;
    for (int i = 0; i < BYTE_VALUES; i++) {
        /* The floor keeps the loss finite, and slow subnormal numbers out of the gradient. */
        scores[i] = expf(fmaxf(scores[i] - top, -25));
        total += scores[i];
    }
    for (int i = 0; i < BYTE_VALUES; i++)
        scores[i] /= total;
    return best;
}

/* Returns the most likely byte. */
static int forward(const model *weights, const unsigned char *context, activations *a)
{
    *a = (activations){.input[INPUTS] = 1, .hidden[HIDDEN] = 1};
    for (int i = 0; i < CONTEXT; i++)
        memcpy(&a->input[i * EMBEDDING], weights->embedding[context[i]], sizeof(float[EMBEDDING]));
    for (int i = 0; i <= INPUTS; i++)
        add_scaled(a->hidden, weights->to_hidden[i], a->input[i], HIDDEN);
    for (int i = 0; i <= HIDDEN; i++)
        if (a->hidden[i] > 0)
            add_scaled(a->chance, weights->to_output[i], a->hidden[i], BYTE_VALUES);
    return softmax(a->chance);
}

unsigned char model_predict(const model *weights, const unsigned char *context)
{
    activations a;
    return (unsigned char)forward(weights, context, &a);
}

float model_learn(const model *weights, const unsigned char *example, model *gradient)
{
    activations a;
    forward(weights, example, &a);
    float loss = -log2f(a.chance[example[CONTEXT]]);

    float *output_error = a.chance;
    float hidden_error[HIDDEN + 1] = {0};
    output_error[example[CONTEXT]] -= 1;
    for (int i = 0; i <= HIDDEN; i++) {
        if (a.hidden[i] > 0) {
            add_scaled(gradient->to_output[i], output_error, a.hidden[i], BYTE_VALUES);
            hidden_error[i] = dot(weights->to_output[i], output_error, BYTE_VALUES);
        }
    }
    for (int i = 0; i <= INPUTS; i++)
        add_scaled(gradient->to_hidden[i], hidden_error, a.input[i], HIDDEN);
    for (int i = 0; i < INPUTS; i++)
        gradient->embedding[example[i / EMBEDDING]][i % EMBEDDING] +=
            dot(weights->to_hidden[i], hidden_error, HIDDEN);
    return loss;
}

/* A mean that only decays would become subnormal, which is a hundred times slower. */
static float moving_mean(float mean, float value, float keep)
{
    mean = keep * mean + (1 - keep) * value;
    return fabsf(mean) < 1e-30f ? 0 : mean;
}

void model_update(model *weights, const model *gradient, optimiser *state, float rate)
{
    const float keep = 0.9f;
    const float keep_square = 0.99f;
    float steps = (float)++state->steps;
    /* Makes up for the means' start at zero. */
    rate *= sqrtf(1 - powf(keep_square, steps)) / (1 - powf(keep, steps));
    float *mean = state->mean.all;
    float *mean_square = state->mean_square.all;
    for (size_t i = 0; i < WEIGHT_COUNT; i++) {
        float slope = gradient->all[i];
        mean[i] = moving_mean(mean[i], slope, keep);
        mean_square[i] = moving_mean(mean_square[i], slope * slope, keep_square);
        weights->all[i] -= rate * mean[i] / (sqrtf(mean_square[i]) + 1e-6f);
    }
}
