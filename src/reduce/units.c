#include "reduce/units.h"

const reduce_unit *reduce_unit_at(size_t index)
{
    return index == 0 ? &reduce_unit_scalar : NULL;
}
