/* Element types, operators, and the loops that reduce and copy host memory.
 *
 * Every vector unit gives the bits of the scalar reference, whatever the caller's floating-point
 * mode. Only a NaN's sign and payload may differ. Nothing here allocates, locks or fails. */
#ifndef ROUNDEL_REDUCE_REDUCE_H
#define ROUNDEL_REDUCE_REDUCE_H

#include <roundel/roundel.h>

enum {
    REDUCE_TYPE_COUNT = RDL_FLOAT8_E5M2 + 1,
    REDUCE_MAX_SOURCES = 1024
};

/* The public operators, and the one that every pre-multiplied sum stands for. */
#define REDUCE_PREMUL_SUM ((rdl_op)(RDL_XOR + 1))
#define REDUCE_OP_COUNT (RDL_XOR + 2)

typedef struct reduce_type_info {
    const char *name;
    uint8_t size;
    uint8_t partial_size; /* 4 for floats narrower than float32, else `size` */
    bool is_float;
} reduce_type_info;

extern const reduce_type_info reduce_types[REDUCE_TYPE_COUNT];

/* As rdl_op_name(), and "premul_sum" for REDUCE_PREMUL_SUM. */
static inline const char *reduce_op_name(rdl_op op)
{
    return op == REDUCE_PREMUL_SUM ? "premul_sum" : rdl_op_name(op);
}

typedef struct reduce_source {
    const void *data;
    uint64_t scalar; /* REDUCE_PREMUL_SUM: an element of the job's type, in the low bytes */
    bool partial;    /* an earlier job's partial result: already widened and multiplied */
} reduce_source;

/* Combines the sources, by their index, in the one reduction order. No pointer need be aligned.
 * `result` and `copy` may each equal the data of a source whose elements have the same size. The
 * caller has checked the type and the operator: the bitwise ones take integers only. */
typedef struct reduce_job {
    rdl_type type;
    rdl_op op;
    int ranks;        /* what RDL_AVERAGE divides by, at least 1 */
    int source_count; /* 1 to REDUCE_MAX_SOURCES */
    const reduce_source *sources;
    size_t count;
    void *result;
    void *copy;     /* a second place for the result, written through the cache; or NULL */
    bool partial;   /* leave the result wide: do not divide or round */
    bool streaming; /* `result` is not read soon, so it may bypass the cache */
} reduce_job;

typedef struct reduce_unit {
    const char *name; /* "scalar", "avx2", "avx512" or "neon" */
    void (*run)(const reduce_job *job);
    /* memcpy() past the cache. Like a streaming job, it ends with the fence that orders its
     * stores before the caller's next release. */
    void (*copy_streaming)(void *to, const void *from, size_t bytes);
} reduce_unit;

/* The units that this processor can run, the fastest first and the scalar reference last. Returns
 * NULL once `index` is past the end. */
const reduce_unit *reduce_unit_at(size_t index);

#endif
