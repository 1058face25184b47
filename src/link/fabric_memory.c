/* Registered memory. A registration outlives the pages that it names, and without hooks in the
 * allocator nobody hears that an address has been reused. So only rdl_alloc() memory is cached,
 * whose blocks have ids. */
#include "base/arena.h"
#include "link/fabric_state.h"

/* Registering touches and locks every page, so a block is taken in stretches. */
#define STRETCH ((size_t)4 << 20)

int fabric_register(fabric *f, const void *base, size_t bytes, uint64_t access,
                    struct fid_mr **region)
{
    struct fid_mr *made = NULL;
    int result = fi_mr_reg(f->domain, base, bytes, access, 0, ++f->regions, 0, &made, NULL);
    if (result != 0)
        return result;
    if (f->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        result = fi_mr_bind(made, &f->endpoint->fid, 0);
        if (result == 0)
            result = fi_mr_enable(made);
    }
    if (result == 0)
        *region = made;
    else
        (void)fi_close(&made->fid);
    return result;
}

static void drop(fabric_pin *pin)
{
    if (pin->region)
        (void)fi_close(&pin->region->fid);
    *pin = (fabric_pin){0};
}

/* Drops the pins of freed blocks, whose pages they keep. Returns the stalest unused entry. */
static fabric_pin *make_room(fabric *f)
{
    fabric_pin *stalest = NULL;
    for (fabric_pin *pin = f->pins; pin < f->pins + FABRIC_PINS; pin++) {
        arena_block block;
        if (pin->users > 0)
            continue;
        if (pin->block && !(arena_find(pin->base, &block) && block.id == pin->block))
            drop(pin);
        if (!stalest || pin->last_use < stalest->last_use)
            stalest = pin;
    }
    return stalest;
}

static fabric_pin *find_or_add(fabric *f, const arena_block *block, size_t offset)
{
    const char *base = block->base + offset;
    for (fabric_pin *pin = f->pins; pin < f->pins + FABRIC_PINS; pin++)
        if (pin->block == block->id && pin->base == base)
            return pin;
    fabric_pin *pin = make_room(f);
    if (!pin)
        return NULL;
    drop(pin);
    size_t rest = block->bytes - offset;
    *pin = (fabric_pin){.block = block->id, .base = base, .bytes = rest < STRETCH ? rest : STRETCH};
    (void)fabric_register(f, base, pin->bytes, FI_SEND, &pin->region);
    return pin;
}

fabric_pin *fabric_pin_take(fabric *f, const void *address)
{
    arena_block block;
    if (!arena_find(address, &block))
        return NULL;
    size_t offset = (size_t)((const char *)address - block.base);
    fabric_pin *pin = find_or_add(f, &block, offset - offset % STRETCH);
    if (!pin)
        return NULL;
    pin->last_use = ++f->pin_uses;
    if (!pin->region)
        return NULL;
    pin->users++;
    return pin;
}

void fabric_pins_close(fabric *f)
{
    for (int i = 0; i < FABRIC_PINS; i++)
        drop(&f->pins[i]);
}
