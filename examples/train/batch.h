/* A rank's own part of a training step. */
#ifndef TRAIN_BATCH_H
#define TRAIN_BATCH_H

#include <string.h>

#include "model.h"
#include "text.h"

enum {
    BATCH = 32 /* examples a rank and step */
};

#define LEARNING_RATE 0.01f

/* Draws examples from this rank's share of the text. Sets their gradient, and returns their mean
 * loss. */
static inline float learn_batch(const model *weights, const text *data, int rank, int ranks,
                                uint64_t *seed, model *gradient)
{
    float loss = 0;
    memset(gradient, 0, sizeof *gradient);
    for (int i = 0; i < BATCH; i++) {
        unsigned char example[CONTEXT + 1];
        double place = (rank + random_fraction(seed)) / ranks;
        text_copy(data, (size_t)(place * (double)data->size), example, sizeof example);
        loss += model_learn(weights, example, gradient);
    }
    return loss / BATCH;
}

#endif
