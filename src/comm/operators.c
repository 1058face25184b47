#include <stdlib.h>
#include <string.h>

#include "comm/check.h"
#include "comm/handle.h"
#include "reduce/reduce.h"

enum {
    FIRST_USER_OPERATOR = 256,
    MOST_OPERATORS = 4096
};

typedef struct premul_sum {
    rdl_op op;
    rdl_type type;
    uint64_t scalar;
    const void *address;
} premul_sum;

/* Values are not shared between communicators, and not used again soon, so misuse is caught. */
static rdl_op new_value(void)
{
    static _Atomic uint32_t made;
    uint32_t number = atomic_fetch_add(&made, 1) % (RDL_OP_LIMIT - FIRST_USER_OPERATOR);
    return (rdl_op)(FIRST_USER_OPERATOR + number);
}

static rdl_status find(const operator_table *table, rdl_op op, premul_sum **entry)
{
    for (size_t i = table->count; i > 0; i--) {
        *entry = &table->entries[i - 1];
        if ((*entry)->op == op)
            return RDL_OK;
    }
    return error_set(RDL_INVALID_ARGUMENT,
                     "operator %d is unknown, destroyed, or another communicator's", (int)op);
}

rdl_status operators_expand(const operator_table *table, call *c)
{
    premul_sum *entry = NULL;
    TRY(find(table, c->op, &entry));
    REQUIRE(entry->type == c->type, "the operator was made for the type %s, not %s",
            rdl_type_name(entry->type), rdl_type_name(c->type));
    c->op = REDUCE_PREMUL_SUM;
    c->scalar = entry->scalar;
    c->scalar_address = entry->address;
    return RDL_OK;
}

void operators_free(operator_table *table)
{
    free(table->entries);
}

static rdl_status add(operator_table *table, const void *scalar, rdl_type type,
                      rdl_scalar_place place, rdl_op *op)
{
    REQUIRE(scalar && op, "rdl_op_create_premul_sum: `%s` is NULL", scalar ? "op" : "scalar");
    TRY(check_type(type));
    REQUIRE(place == RDL_SCALAR_HOST || place == RDL_SCALAR_DEVICE,
            "%d is not a place for a scalar", (int)place);
    if (table->count == MOST_OPERATORS)
        return error_set(RDL_OUT_OF_MEMORY, "a communicator holds at most %d operators at once",
                         MOST_OPERATORS);
    if (table->count == table->capacity) {
        size_t capacity = table->capacity ? 2 * table->capacity : 4;
        premul_sum *entries = realloc(table->entries, capacity * sizeof *entries);
        if (!entries)
            return error_no_memory("an operator");
        *table = (operator_table){entries, table->count, capacity};
    }
    premul_sum *entry = &table->entries[table->count++];
    *entry = (premul_sum){.op = new_value(), .type = type};
    if (place == RDL_SCALAR_HOST)
        memcpy(&entry->scalar, scalar, rdl_type_size(type));
    else
        entry->address = scalar;
    *op = entry->op;
    return RDL_OK;
}

rdl_status rdl_op_create_premul_sum(rdl_comm *comm, const void *scalar, rdl_type type,
                                    rdl_scalar_place place, rdl_op *op)
{
    communicator *self = NULL;
    TRY(handle_enter(comm, &self));
    return handle_exit(comm, add(&self->operators, scalar, type, place, op));
}

rdl_status rdl_op_destroy(rdl_comm *comm, rdl_op op)
{
    communicator *self = NULL;
    premul_sum *entry = NULL;
    TRY(handle_enter(comm, &self));
    rdl_status status = find(&self->operators, op, &entry);
    if (status == RDL_OK)
        *entry = self->operators.entries[--self->operators.count];
    return handle_exit(comm, status);
}
