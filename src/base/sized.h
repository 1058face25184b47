/* Structures that start with their size, which may be that of an older or a newer header. */
#ifndef ROUNDEL_BASE_SIZED_H
#define ROUNDEL_BASE_SIZED_H

#include <roundel/roundel.h>

rdl_status sized_read(void *ours, size_t our_size, const void *theirs, const char *type);
rdl_status sized_write(void *theirs, const void *ours, size_t our_size, const char *type);

#endif
