/* A small language model that predicts each byte from those before it. It knows nothing of ranks.
 *
 *     CONTEXT bytes -> their embeddings -> a hidden layer with ReLU -> softmax over 256 bytes */
#ifndef TRAIN_MODEL_H
#define TRAIN_MODEL_H

#include <stddef.h>
#include <stdint.h>

enum {
    BYTE_VALUES = 256,
    CONTEXT = 8,
    EMBEDDING = 16,
    INPUTS = CONTEXT * EMBEDDING,
    HIDDEN = 128,
    WEIGHT_COUNT = BYTE_VALUES * EMBEDDING + (INPUTS + 1) * HIDDEN + (HIDDEN + 1) * BYTE_VALUES
};

/* Weights, or anything of their shape. Being one array, a whole gradient needs one collective. */
typedef union model {
    struct {
        float embedding[BYTE_VALUES][EMBEDDING];
        float to_hidden[INPUTS + 1][HIDDEN]; /* a layer's last row is its bias */
        float to_output[HIDDEN + 1][BYTE_VALUES];
    };
    float all[WEIGHT_COUNT];
} model;

/* The Adam optimiser's memory, which starts as zeros. */
typedef struct optimiser {
    model mean, mean_square;
    int steps;
} optimiser;

/* Advances `seed`, and returns a number from 0 up to, but not including, 1. */
double random_fraction(uint64_t *seed);

void model_randomise(model *weights, uint64_t seed);

/* The byte most likely to follow the CONTEXT bytes at `context`. */
unsigned char model_predict(const model *weights, const unsigned char *context);

/* Returns the loss, in bits, on the byte that follows the first CONTEXT of `example`, and adds that
 * loss's gradient to `gradient`. */
float model_learn(const model *weights, const unsigned char *example, model *gradient);

void model_update(model *weights, const model *gradient, optimiser *state, float rate);

#endif
