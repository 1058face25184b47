/* Comes before each of the library's files when it is compiled for the simulation, so that a
 * thread can be preempted or killed before each atomic operation, and not only in system calls. */
#ifndef ROUNDEL_SIMULATION_STEPS_H
#define ROUNDEL_SIMULATION_STEPS_H

#include "../kernel/step.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* GCC's <stdatomic.h> is made of these. */
#define __atomic_load(...) (KERNEL_STEP(), __atomic_load(__VA_ARGS__))
#define __atomic_store(...) (KERNEL_STEP(), __atomic_store(__VA_ARGS__))
#define __atomic_exchange(...) (KERNEL_STEP(), __atomic_exchange(__VA_ARGS__))
#define __atomic_compare_exchange(...) (KERNEL_STEP(), __atomic_compare_exchange(__VA_ARGS__))
#define __atomic_fetch_add(...) (KERNEL_STEP(), __atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_sub(...) (KERNEL_STEP(), __atomic_fetch_sub(__VA_ARGS__))
#define __atomic_fetch_and(...) (KERNEL_STEP(), __atomic_fetch_and(__VA_ARGS__))
#define __atomic_fetch_or(...) (KERNEL_STEP(), __atomic_fetch_or(__VA_ARGS__))
#define __builtin_ia32_pause() kernel_pause()

/* The scheduler swaps this section when another thread of the process gets its turn. */
#define _Thread_local __attribute__((section("thread_locals")))

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif
