/* The public view of a control block. That of an actor goes by the actor's own handle. */
#include <stdlib.h>

#include "actor/keeper.h"
#include "actor/lease.h"
#include "actor/registry.h"

_Static_assert(RDL_ORDER_ACTIVE == 1 << RDL_CONTROL_ACTIVE &&
                   RDL_ORDER_STOP == 1 << RDL_CONTROL_SHOULD_STOP &&
                   RDL_ORDER_STOPPED == 1 << RDL_CONTROL_STOPPED,
               "a flag's field is the number of its bit");

static uint64_t *count_of(rdl_control_block *block, rdl_control_field field)
{
    uint64_t *counts[] = {&block->processed, &block->input_head, &block->input_tail,
                          &block->output_head, &block->output_tail};
    return counts[field - RDL_CONTROL_PROCESSED];
}

static rdl_status get(rdl_control_block *block, rdl_control_field field, uint64_t *value)
{
    REQUIRE(value, "rdl_control_get: `value` is NULL");
    REQUIRE((unsigned)field <= RDL_CONTROL_OUTPUT_SIZE, "a control block has no field %d", field);
    if (field <= RDL_CONTROL_STOPPED)
        *value = word_load(&block->orders) >> field & 1;
    else if (field <= RDL_CONTROL_OUTPUT_TAIL)
        *value = word_load(count_of(block, field));
    else if (field == RDL_CONTROL_INPUT_SIZE)
        *value = count_between(word_load(&block->input_tail), word_load(&block->input_head));
    else
        *value = count_between(word_load(&block->output_tail), word_load(&block->output_head));
    return RDL_OK;
}

static rdl_status check_setting(rdl_control_field field, uint64_t value)
{
    REQUIRE((unsigned)field <= RDL_CONTROL_OUTPUT_TAIL, "a control block has no field %d to set",
            field);
    REQUIRE(field > RDL_CONTROL_STOPPED || value <= 1, "a flag is 0 or 1");
    return RDL_OK;
}

static rdl_status set(rdl_control_block *block, rdl_control_field field, uint64_t value)
{
    TRY(check_setting(field, value));
    if (field > RDL_CONTROL_STOPPED)
        word_store(count_of(block, field), value);
    else if (value)
        __atomic_fetch_or(&block->orders, UINT64_C(1) << field, __ATOMIC_SEQ_CST);
    else
        __atomic_fetch_and(&block->orders, ~(UINT64_C(1) << field), __ATOMIC_SEQ_CST);
    return RDL_OK;
}

static rdl_status order(actor *a, rdl_control_field field, uint64_t value)
{
    TRY(check_setting(field, value));
    if (field > RDL_CONTROL_SHOULD_STOP)
        return error_set(RDL_INVALID_USAGE, "that field of actor \"%s\" is not the host's to set",
                         a->name);
    if (field == RDL_CONTROL_SHOULD_STOP && value) {
        unit_order(a->unit, RDL_ORDER_STOP, 0);
        site_schedule(site_of(a->unit));
        return RDL_OK;
    }
    TRY(actor_check_live(a));
    if (field == RDL_CONTROL_ACTIVE && value)
        unit_activate(a->unit);
    else if (field == RDL_CONTROL_ACTIVE)
        unit_order(a->unit, 0, RDL_ORDER_ACTIVE);
    return RDL_OK;
}

static rdl_status order_at_site(actor *a, rdl_control_field field, uint64_t value)
{
    WITH_LOCK(&site_of(a->unit)->lock, order(a, field, value));
}

rdl_status rdl_control_get(const rdl_control *handle, rdl_control_field field, uint64_t *value)
{
    if (object_is(OBJECT_ACTOR, handle))
        VISIT(OBJECT_ACTOR, actor, a, handle, get(a->control, field, value));
    VISIT(OBJECT_CONTROL, rdl_control_block, block, handle, get(block, field, value));
}

rdl_status rdl_control_set(rdl_control *handle, rdl_control_field field, uint64_t value)
{
    if (object_is(OBJECT_ACTOR, handle))
        VISIT(OBJECT_ACTOR, actor, a, handle, order_at_site(a, field, value));
    VISIT(OBJECT_CONTROL, rdl_control_block, block, handle, set(block, field, value));
}

rdl_status rdl_actor_control(rdl_actor *handle, rdl_control **control)
{
    REQUIRE(control, "rdl_actor_control: `control` is NULL");
    VISIT(OBJECT_ACTOR, actor, a, handle, (*control = a->handle, RDL_OK));
}

rdl_status rdl_control_create(rdl_control **control)
{
    REQUIRE(control, "rdl_control_create: `control` is NULL");
    rdl_control_block *block = aligned_alloc(alignof(rdl_control_block), sizeof *block);
    if (!block)
        return error_no_memory("a control block");
    void *handle = NULL;
    rdl_status status = object_open(OBJECT_CONTROL, memset(block, 0, sizeof *block), &handle);
    if (status != RDL_OK)
        free(block);
    *control = handle;
    return status;
}

rdl_status rdl_control_destroy(rdl_control *control)
{
    REQUIRE(!object_is(OBJECT_ACTOR, control), "an actor's control block ends with the actor");
    void *block = object_take(OBJECT_CONTROL, control);
    free(block);
    return block ? RDL_OK : RDL_INVALID_ARGUMENT;
}
