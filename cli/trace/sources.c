#include "trace/sources.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"

bool sources_add(sources *all, source made)
{
    snapshot s;
    for (made.record.cursor = 0; made.record.cursor < made.record.size;) {
        if (snapshot_next(&made.record, &s) != RDL_OK) {
            free(made.record.bytes);
            return false;
        }
        made.taken_at = s.head.taken_at;
    }
    made.next = all->first;
    all->first = memcpy(allocate(1, sizeof made), &made, sizeof made);
    return true;
}

static bool add_file(sources *all, const char *path, bool wanted)
{
    archive record = {.format = &snapshot_format};
    if (archive_load(&record, path) != RDL_OK) {
        free(record.bytes);
        return false;
    }
    if (sources_add(all, (source){record, wanted, .inode = 0}))
        return true;
    error_note("%s: %s", path, shared_last_error());
    return false;
}

void sources_add_file(sources *all, const char *path)
{
    if (!add_file(all, path, true))
        fail("%s", shared_last_error());
}

void sources_add_folder(sources *all, const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        fail("cannot read %s: %s", path, strerror(errno));
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        char file[PATH_MAX];
        const char *suffix = strrchr(entry->d_name, '.');
        if (suffix && strcmp(suffix, SNAPSHOT_SUFFIX) == 0 &&
            snprintf(file, sizeof file, "%s/%s", path, entry->d_name) < PATH_MAX &&
            !add_file(all, file, false))
            complain("warning: %s", shared_last_error());
    }
    (void)closedir(folder);
}

static int by_value(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

/* `known` is a search tree whose keys are communicators. With `learn`, the source's are added. */
static bool shares_communicator(source *from, void **known, bool learn)
{
    snapshot s;
    bool shares = false;
    for (from->record.cursor = 0;
         from->record.cursor < from->record.size && snapshot_next(&from->record, &s) == RDL_OK;) {
        const void *key = (const void *)(uintptr_t)s.head.about.communicator;
        shares |= (learn ? tsearch(key, known, by_value) : tfind(key, known, by_value)) != NULL;
    }
    return shares;
}

static void keep_key(void *key)
{
    (void)key;
}

int sources_choose(sources *all)
{
    void *known = NULL;
    source *newest = all->first;
    for (source *s = all->first; s; s = s->next) {
        newest = s->taken_at > newest->taken_at ? s : newest;
        if (s->wanted)
            (void)shares_communicator(s, &known, true);
    }
    if (!known && newest)
        (void)shares_communicator(newest, &known, true);
    int left_out = 0;
    for (bool grown = true; grown;) {
        grown = false;
        left_out = 0;
        for (source *s = all->first; s; s = s->next) {
            if (!s->wanted && shares_communicator(s, &known, false))
                grown |= s->wanted = shares_communicator(s, &known, true);
            left_out += !s->wanted;
        }
    }
    tdestroy(known, keep_key);
    return left_out;
}

void sources_free(sources *all)
{
    for (source *s = all->first, *next = NULL; s; s = next) {
        next = s->next;
        free(s->record.bytes);
        free(s);
    }
}
