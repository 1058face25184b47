/* A wire that reads from an input, with a pause before each read, and then ends. */
#ifndef ROUNDEL_TESTS_RECORDED_WIRE_H
#define ROUNDEL_TESTS_RECORDED_WIRE_H

#include <stdio.h>

#include "fuzz.h"
#include "link/wire.h"

typedef struct recorded_wire {
    wire base;
    input rest;
    size_t longest_read;
    bool pauses;
    FILE *copy; /* gets what is written, unless it is NULL */
} recorded_wire;

recorded_wire recorded_wire_of(input in, size_t longest_read);

#endif
