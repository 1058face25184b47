/* Names for the linker's --wrap: the library's calls of `name` go to WRAP(name), and REAL(name) is
 * the function itself. STAND_IN() declares both, and begins the definition of the first. */
#ifndef ROUNDEL_TESTS_WRAP_H
#define ROUNDEL_TESTS_WRAP_H

#define WRAP(name) __wrap_##name
#define REAL(name) __real_##name

#define STAND_IN(result, name, ...)                                                                \
    result REAL(name)(__VA_ARGS__);                                                                \
    result WRAP(name)(__VA_ARGS__);                                                                \
    result WRAP(name)(__VA_ARGS__)

#endif
