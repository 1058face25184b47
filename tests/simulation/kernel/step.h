/* The points at which a thread may be preempted, stopped or killed. This header includes nothing,
 * as it comes before each of the library's files. */
#ifndef ROUNDEL_SIMULATION_STEP_H
#define ROUNDEL_SIMULATION_STEP_H

/* Tells most places in the source apart, whatever the build. */
#define KERNEL_SITE (__LINE__ * 64 + (unsigned)sizeof __func__)
#define KERNEL_STEP() kernel_step(KERNEL_SITE)

void kernel_step(unsigned site);

/* One turn of a spin. */
void kernel_pause(void);

#endif
