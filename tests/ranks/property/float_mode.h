/* Floating-point modes that an application may have set, and that must not change a result. */
#ifndef ROUNDEL_TESTS_FLOAT_MODE_H
#define ROUNDEL_TESTS_FLOAT_MODE_H

enum {
    FLOAT_MODE_DEFAULT = 0,
    FLOAT_MODE_COUNT = 8 /* four directions of rounding, with subnormals kept or flushed */
};

void float_mode_enter(int mode);

/* Checks that the calling thread is still in `mode`, and returns to the default. */
void float_mode_leave(int mode);

#endif
