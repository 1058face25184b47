#include "measure/pattern.h"

#include <stdlib.h>
#include <string.h>

#include "common/fail.h"

/* For a product and the bitwise operators, more inputs would overflow or wash out the result. */
enum {
    FEW_RANKS = 3
};

static const struct {
    uint64_t exact_limit; /* every whole number up to here is exact; all ones in binary */
    int fraction_bits;    /* 0 for integers */
    int exponent_bias;
} formats[] = {
    [RDL_INT8] = {0x7f, 0, 0},           [RDL_UINT8] = {0xff, 0, 0},
    [RDL_INT16] = {0x7fff, 0, 0},        [RDL_UINT16] = {0xffff, 0, 0},
    [RDL_INT32] = {INT32_MAX, 0, 0},     [RDL_UINT32] = {UINT32_MAX, 0, 0},
    [RDL_INT64] = {INT64_MAX, 0, 0},     [RDL_UINT64] = {INT64_MAX, 0, 0},
    [RDL_FLOAT16] = {0x7ff, 10, 15},     [RDL_BFLOAT16] = {0xff, 7, 127},
    [RDL_FLOAT32] = {0xffffff, 23, 127}, [RDL_FLOAT64] = {0xffffffffffff, 52, 1023},
    [RDL_FLOAT8_E4M3] = {0xf, 3, 7},     [RDL_FLOAT8_E5M2] = {0x7, 2, 15},
};

bool type_is_integer(rdl_type type)
{
    return formats[type].fraction_bits == 0;
}

static uint64_t encode(rdl_type type, uint64_t number)
{
    if (type_is_integer(type) || number == 0)
        return number;
    int fraction_bits = formats[type].fraction_bits;
    int exponent = 63 - __builtin_clzll(number);
    uint64_t fraction = (number - (UINT64_C(1) << exponent)) << (fraction_bits - exponent);
    return (uint64_t)(exponent + formats[type].exponent_bias) << fraction_bits | fraction;
}

static uint64_t noise(int rank, int position)
{
    uint64_t bits = (uint64_t)(rank + 2) * PATTERN_PERIOD + (uint64_t)position;
    for (int round = 0; round < 3; round++) {
        bits *= UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 29;
    }
    return bits;
}

/* Where not all ranks can contribute, those that do change from one position to the next. */
static bool contributes(const shape *call, int rank, int position, uint64_t how_many)
{
    return (uint64_t)((rank + position) % call->ranks) < how_many;
}

static uint64_t summand(const shape *call, int rank, int position)
{
    uint64_t limit = formats[call->type].exact_limit;
    uint64_t how_many = (uint64_t)call->ranks < limit ? (uint64_t)call->ranks : limit;
    return contributes(call, rank, position, how_many)
               ? noise(rank, position) % (limit / how_many + 1)
               : 0;
}

/* Pairs of ranks lie equally far on either side of a whole mean, so the division is exact. */
static uint64_t spread_about_mean(const shape *call, int rank, int position)
{
    uint64_t mean = noise(-1, position) % (formats[call->type].exact_limit / 2 % 4096 + 1);
    uint64_t distance = (rank ^ 1) < call->ranks ? noise(rank / 2, position) % (mean + 1) : 0;
    return rank % 2 ? mean - distance : mean + distance;
}

static uint64_t input(const shape *call, int rank, int position)
{
    uint64_t limit = formats[call->type].exact_limit;
    uint64_t random = noise(rank, position) & limit;
    bool among_few = contributes(call, rank, position, FEW_RANKS);
    switch (call->op) {
    case RDL_SUM:
        return summand(call, rank, position);
    case RDL_AVERAGE:
        return (type_is_integer(call->type) ? summand : spread_about_mean)(call, rank, position);
    case RDL_PRODUCT:
        if (limit < 125)
            return contributes(call, rank, position, 2) ? 1 + random % 2 : 1;
        return among_few ? 1 + random % 5 : 1;
    case RDL_AND:
        return among_few ? random : limit;
    case RDL_OR:
        return among_few ? random : 0;
    default:
        return random;
    }
}

static uint64_t combine(rdl_op op, uint64_t left, uint64_t right)
{
    switch (op) {
    case RDL_PRODUCT:
        return left * right;
    case RDL_MIN:
        return left < right ? left : right;
    case RDL_MAX:
        return left > right ? left : right;
    case RDL_AND:
        return left & right;
    case RDL_OR:
        return left | right;
    case RDL_XOR:
        return left ^ right;
    default:
        return left + right;
    }
}

static unsigned char *element(const pattern *values, int source, size_t position)
{
    size_t index = (size_t)(source + 1) * PATTERN_PERIOD + position % PATTERN_PERIOD;
    return values->tables + index * values->element_bytes;
}

static void store(const pattern *values, int source, int position, uint64_t bits)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes must come first");
    memcpy(element(values, source, (size_t)position), &bits, values->element_bytes);
}

static void store_reduction(const pattern *values, const shape *call, int position)
{
    uint64_t result = 0;
    for (int rank = 0; rank < call->ranks; rank++) {
        uint64_t number = input(call, rank, position);
        store(values, rank, position, encode(call->type, number));
        result = rank ? combine(call->op, result, number) : number;
    }
    if (call->op == RDL_AVERAGE)
        result /= (uint64_t)call->ranks;
    store(values, ALL_RANKS_REDUCED, position, encode(call->type, result));
}

pattern pattern_create(const shape *call)
{
    pattern values = {.element_bytes = rdl_type_size(call->type)};
    values.tables = allocate((size_t)(call->ranks + 1) * PATTERN_PERIOD, values.element_bytes);
    for (int position = 0; position < PATTERN_PERIOD; position++) {
        if (operation_reduces(call->operation))
            store_reduction(&values, call, position);
        else
            for (int rank = 0; rank < call->ranks; rank++)
                store(&values, rank, position, noise(rank, position));
    }
    return values;
}

void pattern_destroy(pattern *values)
{
    free(values->tables);
}

/* How many of `left` elements come before the table wraps around. */
static size_t run_length(size_t position, size_t left)
{
    size_t until_wrap = PATTERN_PERIOD - position % PATTERN_PERIOD;
    return left < until_wrap ? left : until_wrap;
}

void pattern_write(const pattern *values, int source, size_t position, void *to, size_t count)
{
    size_t size = values->element_bytes;
    for (size_t done = 0, run; done < count; done += run) {
        run = run_length(position + done, count - done);
        memcpy((char *)to + done * size, element(values, source, position + done), run * size);
    }
}

size_t pattern_compare(const pattern *values, int source, size_t position, const void *found,
                       size_t count)
{
    size_t size = values->element_bytes;
    for (size_t done = 0, run; done < count; done += run) {
        run = run_length(position + done, count - done);
        const unsigned char *expected = element(values, source, position + done);
        const unsigned char *actual = (const unsigned char *)found + done * size;
        if (memcmp(actual, expected, run * size) == 0)
            continue;
        size_t byte = 0;
        while (byte + 1 < run * size && actual[byte] == expected[byte])
            byte++;
        return done + byte / size;
    }
    return count;
}
