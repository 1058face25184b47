/* The scalar reference: the definition of a reduction, one element at a time. It is written to be
 * plainly right, and shares no arithmetic with the vector units that are tested against it. */
#include "reduce/element.h"
#include "reduce/float_mode.h"
#include "reduce/units.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is a value's low bytes");

/* An element in its wide type. Integers are extended to 64 bits, by their sign if they have one. */
typedef union value {
    uint64_t bits;
    int64_t integer;
    float float32;
    double float64;
} value;

/* Each size is spelled out so that the copy is one move, not a call. */
static void copy_element(void *to, const void *from, size_t size)
{
    if (size == 1)
        memcpy(to, from, 1);
    else if (size == 2)
        memcpy(to, from, 2);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, 8);
}

static bool is_narrow_float(rdl_type type)
{
    return reduce_types[type].size < reduce_types[type].partial_size;
}

static value wrap(rdl_type type, uint64_t bits)
{
    int excess = 64 - 8 * reduce_types[type].size;
    if (element_is_signed_integer(type))
        return (value){.integer = (int64_t)(bits << excess) >> excess};
    return (value){.bits = bits << excess >> excess};
}

static size_t element_size(rdl_type type, bool partial)
{
    return partial ? reduce_types[type].partial_size : reduce_types[type].size;
}

static value load(rdl_type type, bool partial, const void *data, size_t index)
{
    size_t size = element_size(type, partial);
    value loaded = {0};
    copy_element(&loaded, (const char *)data + index * size, size);
    if (!reduce_types[type].is_float)
        return wrap(type, loaded.bits);
    if (is_narrow_float(type) && !partial)
        loaded.float32 = element_widen(type, (uint32_t)loaded.bits);
    return loaded;
}

static uint64_t combine_integers(rdl_op op, bool is_signed, value a, value b)
{
    bool less = is_signed ? a.integer < b.integer : a.bits < b.bits;
    switch (op) {
    case RDL_PRODUCT:
        return a.bits * b.bits;
    case RDL_MIN:
        return less ? a.bits : b.bits;
    case RDL_MAX:
        return less ? b.bits : a.bits;
    case RDL_AND:
        return a.bits & b.bits;
    case RDL_OR:
        return a.bits | b.bits;
    case RDL_XOR:
        return a.bits ^ b.bits;
    default:
        return a.bits + b.bits;
    }
}

static float combine_float32(rdl_op op, float a, float b)
{
    if (op == RDL_MIN || op == RDL_MAX)
        return (float)(op == RDL_MIN ? element_min(a, b) : element_max(a, b));
    return op == RDL_PRODUCT ? a * b : a + b;
}

static double combine_float64(rdl_op op, double a, double b)
{
    if (op == RDL_MIN || op == RDL_MAX)
        return op == RDL_MIN ? element_min(a, b) : element_max(a, b);
    return op == RDL_PRODUCT ? a * b : a + b;
}

static value combine(rdl_type type, rdl_op op, value a, value b)
{
    if (type == RDL_FLOAT64)
        return (value){.float64 = combine_float64(op, a.float64, b.float64)};
    if (reduce_types[type].is_float)
        return (value){.bits = float_bits(combine_float32(op, a.float32, b.float32))};
    return wrap(type, combine_integers(op, element_is_signed_integer(type), a, b));
}

static value reduce_sources(const reduce_job *job, const reduce_source *sources, int count,
                            size_t index)
{
    if (count > 1) {
        int left = reduce_left_count(count);
        return combine(job->type, job->op, reduce_sources(job, sources, left, index),
                       reduce_sources(job, sources + left, count - left, index));
    }
    value input = load(job->type, sources->partial, sources->data, index);
    if (job->op != REDUCE_PREMUL_SUM || sources->partial)
        return input;
    return combine(job->type, RDL_PRODUCT, input, load(job->type, false, &sources->scalar, 0));
}

static value divide(rdl_type type, value sum, int ranks)
{
    if (type == RDL_FLOAT64)
        sum.float64 /= ranks;
    else if (reduce_types[type].is_float)
        sum.float32 /= (float)ranks;
    else if (element_is_signed_integer(type))
        sum.integer /= ranks;
    else
        sum.bits /= (uint64_t)ranks;
    return sum;
}

static value finish(const reduce_job *job, value total)
{
    if (job->op == RDL_AVERAGE)
        total = divide(job->type, total, job->ranks);
    if (is_narrow_float(job->type))
        total.bits = element_round(job->type, total.float32);
    return total;
}

static void run(const reduce_job *job)
{
    float_mode caller = float_mode_enter();
    size_t size = element_size(job->type, job->partial);
    for (size_t index = 0; index < job->count; index++) {
        value total = reduce_sources(job, job->sources, job->source_count, index);
        if (!job->partial)
            total = finish(job, total);
        copy_element((char *)job->result + index * size, &total, size);
        if (job->copy)
            copy_element((char *)job->copy + index * size, &total, size);
    }
    float_mode_leave(caller);
}

static void copy_streaming(void *to, const void *from, size_t bytes)
{
    if (bytes > 0)
        memcpy(to, from, bytes);
}

const reduce_unit reduce_unit_scalar = {"scalar", run, copy_streaming};
