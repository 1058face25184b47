/* Turns an ncclConfig_t and the NCCL_* variables into Roundel's settings. */
#ifndef ROUNDEL_NCCL_CONFIG_H
#define ROUNDEL_NCCL_CONFIG_H

#include "report.h"

/* Checks the size and magic number with which each of NCCL's growing structures starts. */
ncclResult_t config_check_head(const void *structure, const char *name);

/* Sets `field` from a variable. As in NCCL, a value that makes no sense is ignored. */
void config_override(int *field, const char *name, long least, long most);

/* `given` may be NULL. The caller destroys `config`. */
ncclResult_t config_translate(const ncclConfig_t *given, bool *blocking, rdl_config **config);

/* An id on the interface that NCCL_SOCKET_IFNAME selects, or for one host on none. */
ncclResult_t config_make_id(bool one_host, rdl_unique_id *id);

#endif
