/* The training data: any file's bytes, read as a ring so that even one byte makes an example. */
#ifndef TRAIN_TEXT_H
#define TRAIN_TEXT_H

#include <stddef.h>

enum {
    TEXT_MOST_BYTES = 16 << 20
};

typedef struct text {
    size_t size;
    unsigned char bytes[TEXT_MOST_BYTES];
} text;

/* Reads as much of a file as fits. Returns NULL, or why there is nothing to train on. */
const char *text_read(text *data, const char *path);

void text_copy(const text *data, size_t start, unsigned char *to, size_t count);

/* Prints on one line, with a dot for each byte that the terminal could not show. */
void text_print(const unsigned char *bytes, size_t count);

#endif
