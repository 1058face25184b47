#include "common/library.h"

#include "common/fail.h"

library library_open(const char *what, const char *path, int scope)
{
    library opened = {dlopen(path, RTLD_NOW | scope), what, path};
    if (!opened.handle)
        fail("cannot open %s: %s", what, dlerror());
    return opened;
}

void *library_require(library opened, const char *symbol)
{
    void *address = dlsym(opened.handle, symbol);
    if (!address)
        fail("%s lacks %s: it is too old, or it is not %s", opened.path, symbol, opened.what);
    return address;
}
