/* Stands in for the cuda back end in a build without its kernels. */
#include "device/backend.h"

const device_list *cuda_devices(void)
{
    static const device_list none = {.absence = CUDA_ABSENCE};
    return &none;
}
