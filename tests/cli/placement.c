/* How CPUs are dealt to ranks, on a made-up machine: 4 cores, where core c has CPUs c and c + 4. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "launch/placement.h"

enum {
    CPUS = 8
};

static const hardware_thread machine[CPUS] = {{0, 0, 0}, {4, 0, 1}, {1, 1, 0}, {5, 1, 1},
                                              {2, 2, 0}, {6, 2, 1}, {3, 3, 0}, {7, 3, 1}};

static void expect_shares(int ranks, const unsigned *masks)
{
    cpu_set_t *shares = placement_deal(machine, CPUS, ranks);
    assert_non_null(shares);
    for (int rank = 0; rank < ranks; rank++) {
        unsigned mask = 0;
        for (int cpu = 0; cpu < CPUS; cpu++)
            mask |= (unsigned)(CPU_ISSET(cpu, &shares[rank]) != 0) << cpu;
        assert_int_equal(mask, masks[rank]);
    }
    free(shares);
}

static void ranks_get_whole_neighbouring_cores(void **state)
{
    (void)state;
    expect_shares(1, (unsigned[]){0xff});
    expect_shares(2, (unsigned[]){0x33, 0xcc});
    expect_shares(3, (unsigned[]){0x11, 0x22, 0x44});
}

static void cores_are_split_only_when_all_are_taken(void **state)
{
    (void)state;
    expect_shares(5, (unsigned[]){0x01, 0x10, 0x02, 0x04, 0x08});
    expect_shares(8, (unsigned[]){0x01, 0x10, 0x02, 0x20, 0x04, 0x40, 0x08, 0x80});
}

static void too_many_ranks_are_left_unbound(void **state)
{
    (void)state;
    assert_null(placement_deal(machine, CPUS, CPUS + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_get_whole_neighbouring_cores),
        cmocka_unit_test(cores_are_split_only_when_all_are_taken),
        cmocka_unit_test(too_many_ranks_are_left_unbound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
