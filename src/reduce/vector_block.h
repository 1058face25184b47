/* A block is two vectors of wide lanes: what the loops take from each source in one step.
 *
 * Positions in a job are counted in wide bytes, as if every element had its partial size. */
#ifndef ROUNDEL_REDUCE_VECTOR_BLOCK_H
#define ROUNDEL_REDUCE_VECTOR_BLOCK_H

#include "reduce/reduce.h"
#include "reduce/vector_math.h"

enum {
    BLOCK_BYTES = 2 * VECTOR_BYTES
};

typedef struct block {
    vector low, high;
} block;

/* Where a block lies: two pieces of `bytes` each, a power of two. The last block of a job covers
 * any length with two pieces that overlap, so it needs no mask and touches no byte outside:
 *
 *     elements   0 1 2 3 4 5
 *     low        0 1 2 3
 *     high           2 3 4 5
 *
 * That is safe in place, because both are loaded before either is stored. */
typedef struct span {
    size_t low, high, bytes;
} span;

SPECIALISED span span_whole(size_t at)
{
    return (span){at, at + VECTOR_BYTES, VECTOR_BYTES};
}

/* The block that starts `at`, in a job that has some bytes left there. */
SPECIALISED span span_at(size_t at, size_t end)
{
    if (end - at >= BLOCK_BYTES)
        return span_whole(at);
    size_t bytes = (size_t)1 << (63 - __builtin_clzll(end - at));
    return (span){at, end - bytes, bytes};
}

/* From wide bytes to bytes of the type itself. */
SPECIALISED size_t narrowed(rdl_type type, size_t wide_bytes)
{
    return wide_bytes / (lane_bytes(type) / type_bytes(type));
}

SPECIALISED span span_narrowed(rdl_type type, span s)
{
    return (span){narrowed(type, s.low), narrowed(type, s.high), narrowed(type, s.bytes)};
}

SPECIALISED block load_pieces(const char *data, span s, size_t bytes)
{
    return (block){vector_load(data + s.low, bytes), vector_load(data + s.high, bytes)};
}

SPECIALISED void store_pieces(char *data, span s, block b, size_t bytes)
{
    vector_store(data + s.low, b.low, bytes);
    vector_store(data + s.high, b.high, bytes);
}

/* These two turn the span's size into a constant, leaving out those that `type` cannot have. */
SPECIALISED block block_load(rdl_type type, const char *data, span s)
{
    size_t most = narrowed(type, VECTOR_BYTES);
    if (__builtin_expect(s.bytes == most, 1))
        return load_pieces(data, s, most);
    if (most > 32 && s.bytes == 32)
        return load_pieces(data, s, 32);
    if (most > 16 && s.bytes == 16)
        return load_pieces(data, s, 16);
    if (type_bytes(type) == 8 || s.bytes == 8)
        return load_pieces(data, s, 8);
    if (type_bytes(type) == 4 || s.bytes == 4)
        return load_pieces(data, s, 4);
    if (type_bytes(type) == 2 || s.bytes == 2)
        return load_pieces(data, s, 2);
    return load_pieces(data, s, 1);
}

SPECIALISED void block_store(rdl_type type, char *data, span s, block b)
{
    size_t most = narrowed(type, VECTOR_BYTES);
    if (s.bytes == most)
        store_pieces(data, s, b, most);
    else if (most > 32 && s.bytes == 32)
        store_pieces(data, s, b, 32);
    else if (most > 16 && s.bytes == 16)
        store_pieces(data, s, b, 16);
    else if (type_bytes(type) == 8 || s.bytes == 8)
        store_pieces(data, s, b, 8);
    else if (type_bytes(type) == 4 || s.bytes == 4)
        store_pieces(data, s, b, 4);
    else if (type_bytes(type) == 2 || s.bytes == 2)
        store_pieces(data, s, b, 2);
    else
        store_pieces(data, s, b, 1);
}

SPECIALISED block block_combine(rdl_type type, rdl_op op, block a, block b)
{
    return (block){vector_combine(type, op, a.low, b.low),
                   vector_combine(type, op, a.high, b.high)};
}

SPECIALISED block block_widen(rdl_type type, block b)
{
    return (block){vector_widen(type, b.low), vector_widen(type, b.high)};
}

SPECIALISED block block_round(rdl_type type, block b)
{
    return (block){vector_round(type, b.low), vector_round(type, b.high)};
}

/* ---- Results -------------------------------------------------------------------------------- */

/* The end of a job, held in registers: any store could alias the job itself. */
typedef struct output {
    char *result;
    char *copy;
    bool stream;
    bool partial;
    rdl_type type; /* signed and unsigned sums share a kernel, but divide differently */
    int divisor;   /* or 0 */
} output;

SPECIALISED output output_of(const reduce_job *job, bool stream)
{
    int divisor = job->op == RDL_AVERAGE && !job->partial ? job->ranks : 0;
    return (output){job->result, job->copy, stream, job->partial, job->type, divisor};
}

SPECIALISED block block_average(rdl_type type, rdl_op op, output out, block sums)
{
    if (op != RDL_SUM || __builtin_expect(out.divisor == 0, 1))
        return sums;
    if (!type_is_float(type))
        return (block){divide_integers(out.type, sums.low, out.divisor),
                       divide_integers(out.type, sums.high, out.divisor)};
    return (block){vector_divide_floats(type, sums.low, out.divisor),
                   vector_divide_floats(type, sums.high, out.divisor)};
}

SPECIALISED void output_vector(output out, size_t at, vector v)
{
    if (out.stream)
        vector_stream(out.result + at, v);
    else
        vector_store(out.result + at, v, VECTOR_BYTES);
    if (out.copy)
        vector_store(out.copy + at, v, VECTOR_BYTES);
}

SPECIALISED void output_block(output out, size_t at, block b)
{
    if (out.stream) {
        vector_stream(out.result + at, b.low);
        vector_stream(out.result + at + VECTOR_BYTES, b.high);
    } else {
        store_pieces(out.result, span_whole(at), b, VECTOR_BYTES);
    }
    if (out.copy)
        store_pieces(out.copy, span_whole(at), b, VECTOR_BYTES);
}

/* Always through the cache. */
SPECIALISED void output_pieces(rdl_type type, output out, span s, block b)
{
    block_store(type, out.result, s, b);
    if (out.copy)
        block_store(type, out.copy, s, b);
}

/* ---- From elements to lanes and back -------------------------------------------------------- */

SPECIALISED block load_span(rdl_type type, const char *data, span s)
{
    block loaded = block_load(type, data, span_narrowed(type, s));
    return type_is_narrow(type) ? block_widen(type, loaded) : loaded;
}

SPECIALISED void store_span(rdl_type type, output out, span s, block b)
{
    bool whole = s.high - s.low == VECTOR_BYTES;
    if (type_is_narrow(type) && !out.partial) {
        b = block_round(type, b);
        s = span_narrowed(type, s);
        if (whole && type_bytes(type) == 2)
            output_vector(out, s.low, vector_join(b.low, b.high));
        else
            output_pieces(type, out, s, b);
    } else if (whole) {
        output_block(out, s.low, b);
    } else {
        output_pieces(type_is_narrow(type) ? RDL_FLOAT32 : type, out, s, b);
    }
}

/* A quicker pair for whole blocks, with no 8-bit floats and no partial narrow ones.
 *
 * A bfloat16 is the upper half of a float32, so a shift widens the even elements and a mask the
 * odd ones. Their order within the block matters to nobody but store_whole(). */
SPECIALISED block load_whole(rdl_type type, const char *data, span s)
{
    if (type == RDL_BFLOAT16) {
        vector pairs = vector_load(data + s.low / 2, VECTOR_BYTES);
        return (block){pairs << 16, pairs & 0xffff0000u};
    }
    if (type == RDL_FLOAT16) {
        span halved = {s.low / 2, s.low / 2 + VECTOR_BYTES / 2, VECTOR_BYTES / 2};
        return block_widen(RDL_FLOAT16, load_pieces(data, halved, VECTOR_BYTES / 2));
    }
    return load_pieces(data, s, VECTOR_BYTES);
}

SPECIALISED void store_whole(rdl_type type, output out, size_t at, block b)
{
    if (type == RDL_BFLOAT16) {
        /* A NaN here is an input's or the default one. Its low half is zero, so it cannot carry. */
        vector even = add_rounding(b.low, 16) >> 16;
        output_vector(out, at / 2, even | (add_rounding(b.high, 16) & 0xffff0000u));
    } else if (type == RDL_FLOAT16) {
        b = block_round(RDL_FLOAT16, b);
        output_vector(out, at / 2, vector_join(b.low, b.high));
    } else {
        output_block(out, at, b);
    }
}

#endif
