/* What the registry asks of each back end. */
#ifndef ROUNDEL_DEVICE_BACKEND_H
#define ROUNDEL_DEVICE_BACKEND_H

#include "device/device.h"

enum {
    DEVICE_MAX_ORDINALS = 64
};

typedef struct device_list {
    int count;
    rdl_device *devices[DEVICE_MAX_ORDINALS];
    char absence[256]; /* why `count` is 0 */
} device_list;

/* Each looks for its devices the first time, without making a context. The list never changes. */
const device_list *cpu_devices(void);
const device_list *cuda_devices(void);
const device_list *hip_devices(void);

#endif
