#include "inputs.h"

#include "base/hash.h"

static uint64_t state;

void random_seed(uint64_t seed)
{
    state = hash_add(0, seed);
}

uint64_t random_bits(void)
{
    state++;
    return hash_add(hash_add(hash_add(0, state), 1), 2);
}

size_t random_below(size_t limit)
{
    return (size_t)(random_bits() >> 16) % limit;
}

/* Bits of fraction, or 0 for an integer. */
static const int fraction_bits[REDUCE_TYPE_COUNT] = {
    [RDL_FLOAT16] = 10, [RDL_BFLOAT16] = 7,    [RDL_FLOAT32] = 23,
    [RDL_FLOAT64] = 52, [RDL_FLOAT8_E4M3] = 3, [RDL_FLOAT8_E5M2] = 2,
};

static uint64_t sign_bit(rdl_type type)
{
    return UINT64_C(1) << (8 * reduce_types[type].size - 1);
}

static uint64_t random_integer(rdl_type type, uint64_t kind)
{
    uint64_t sign = sign_bit(type);
    uint64_t edges[] = {0, 1, 2, sign - 1, sign, sign + 1, UINT64_MAX - 1, UINT64_MAX};
    switch (kind % 5) {
    case 0:
        return edges[random_below(8)];
    case 1:
        return random_bits() | 1; /* a product of these never reaches zero */
    case 2:
        return (uint64_t)random_below(9) - 4;
    default:
        return random_bits();
    }
}

static uint64_t random_magnitude(rdl_type type, uint64_t kind)
{
    uint64_t all = sign_bit(type) - 1;
    uint64_t binade = UINT64_C(1) << fraction_bits[type];
    uint64_t infinity = all & ~(binade - 1);
    uint64_t one = all >> 1 & ~(binade - 1);
    uint64_t fraction = random_bits() & (binade - 1);
    uint64_t edges[] = {0, 1, binade - 1, binade, one, infinity - 1, infinity, infinity + 1, all};

    /* Exponents this far apart make even a float32 sum of narrow floats depend on its order. */
    size_t reach = one / binade < 14 ? (size_t)(one / binade) : 14;
    switch (kind % 9) {
    case 0:
        return edges[random_below(9)];
    case 1:
        return random_below(4) == 0 ? all : 0; /* zeros of both signs, among NaN */
    case 2:
        return random_below(2) * binade + fraction; /* around the subnormals */
    case 3:
        return one - random_below(2) * binade + fraction; /* products stay in range */
    case 4:
        return random_bits() & all;
    case 5:
        return one + (random_below(2) ? reach * binade : fraction - reach * binade); /* cancels */
    default:
        return one + (random_below(2 * reach) - reach) * binade + fraction;
    }
}

uint64_t random_element(rdl_type type, uint64_t column)
{
    uint64_t kind = hash_add(0, column) >> 8;
    if (!reduce_types[type].is_float)
        return random_integer(type, kind);
    return random_magnitude(type, kind) | (random_bits() & sign_bit(type));
}

rdl_type stored_type(rdl_type type, bool partial)
{
    bool widened = partial && reduce_types[type].size != reduce_types[type].partial_size;
    return widened ? RDL_FLOAT32 : type;
}

bool is_nan(rdl_type type, uint64_t element)
{
    if (!reduce_types[type].is_float)
        return false;
    uint64_t all = sign_bit(type) - 1;
    if (type == RDL_FLOAT8_E4M3)
        return (element & all) == all;
    return (element & all) > all >> fraction_bits[type] << fraction_bits[type];
}
