#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

const char *text_read(text *data, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return strerror(errno);
    data->size = fread(data->bytes, 1, sizeof data->bytes, file);
    int error = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (error)
        return strerror(error);
    return data->size ? NULL : "it is empty";
}

void text_copy(const text *data, size_t start, unsigned char *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = data->bytes[(start + i) % data->size];
}

void text_print(const unsigned char *bytes, size_t count)
{
    for (size_t at = 0, length; at < count; at += length) {
        wchar_t letter = 0;
        length = mbrtowc(&letter, (const char *)bytes + at, count - at, &(mbstate_t){0});
        if (length <= count - at && iswprint((wint_t)letter)) {
            (void)fwrite(bytes + at, 1, length, stdout);
        } else {
            putchar(iswspace((wint_t)letter) ? ' ' : '.');
            length = 1;
        }
    }
}
