/* The argument of the kernel that does a stream's flag operations on AMD GPUs. */
#ifndef ROUNDEL_DEVICE_KERNELS_SIGNAL_H
#define ROUNDEL_DEVICE_KERNELS_SIGNAL_H

#include <stdint.h>

#define SIGNAL_ENTRY "roundel_signal"

enum {
    SIGNAL_STEPS = 16 /* a longer batch takes several launches */
};

typedef struct signal_step {
    uint64_t address;
    uint64_t value;
    uint32_t written_bytes; /* 4 or 8; or 0 to wait until the 64-bit word has a bit of `value` */
} signal_step;

typedef struct signal_args {
    uint32_t count;
    signal_step steps[SIGNAL_STEPS];
} signal_args;

#endif
