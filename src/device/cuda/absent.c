/* Stands in for the cuda back end in a CPU-only build. */
#include "device/backend.h"

const device_list *cuda_devices(void)
{
    static const device_list none = {.absence = "this build is CPU-only: " CUDA_ABSENCE};
    return &none;
}
