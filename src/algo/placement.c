/* Judges how ranks are dealt to hosts. */
#include "algo/algorithm.h"

/* A reduction can keep within a host only what is in one run of consecutive ranks. Placement by
 * blocks makes one run a host, and round-robin makes one a rank. */
bool algorithm_placement_is_scattered(const int *host_of, int size, int hosts)
{
    if (!host_of || hosts <= 1)
        return false;
    int runs = 1;
    for (int r = 1; r < size; r++)
        runs += host_of[r] != host_of[r - 1];
    return runs >= 2 * hosts;
}
