/* The tests that need several ranks. They use the public interface alone. */
#include "harness/harness.h"
#include "suites.h"

/* The build writes suites.h, which defines EACH_SUITE as X(spec) X(property) and so on. */
#define X(name) extern const suite name##_suite;
EACH_SUITE
#undef X

int main(int argc, char **argv)
{
#define X(name) &name##_suite,
    static const suite *const suites[] = {EACH_SUITE};
#undef X
    return run_suites(suites, LENGTH(suites), argc, argv);
}
