#include "base/sized.h"

#include <string.h>

#include "base/error.h"

enum {
    LARGEST_STRUCTURE = 4096
};

static rdl_status size_of(const void *theirs, const char *type, size_t *size)
{
    REQUIRE(theirs, "the %s is NULL", type);
    memcpy(size, theirs, sizeof *size);
    REQUIRE(*size > sizeof *size && *size <= LARGEST_STRUCTURE,
            "`struct_size` is %zu; set it to sizeof(%s)", *size, type);
    return RDL_OK;
}

rdl_status sized_read(void *ours, size_t our_size, const void *theirs, const char *type)
{
    size_t size = 0;
    TRY(size_of(theirs, type, &size));
    for (size_t at = our_size; at < size; at++)
        if (((const char *)theirs)[at] != 0)
            return error_set(RDL_UNSUPPORTED, "the %s sets a field that this version lacks", type);
    memset(ours, 0, our_size);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return RDL_OK;
}

rdl_status sized_write(void *theirs, const void *ours, size_t our_size, const char *type)
{
    size_t size = 0;
    TRY(size_of(theirs, type, &size));
    memset(theirs, 0, size);
    memcpy(theirs, ours, size < our_size ? size : our_size);
    memcpy(theirs, &size, sizeof size);
    return RDL_OK;
}
