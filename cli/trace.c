#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/parse.h"
#include "commands.h"
#include "common/fail.h"
#include "measure/json.h"
#include "trace/findings.h"
#include "trace/sources.h"
#include "trace/timeline.h"

static const char *const help[] = {
    "usage: roundel trace [OPTION...] [PID | FILE | FOLDER]...\n"
    "\n"
    "Merges the ranks' latest calls, and says who is missing, late or calling something else.\n"
    "\n"
    "  PID     a rank or a launcher on this host, running or stopped; it is not disturbed\n"
    "  FILE    a record, which a communicator leaves on each host when it fails\n"
    "  FOLDER  the records there of the same job as the others, or else of the latest job\n"
    "\n"
    "With none of these it reads every job on this host that it may, or if there is none the\n"
    "folder of the setting trace_dir (ROUNDEL_TRACE_DIR).\n"
    "\n"
    "  --timeline FILE  also write the calls as JSON, for ui.perfetto.dev\n"
    "  --save FILE      also write all that was read as one record, to merge on another host\n",
    NULL};

/* A file whose name is a number is named as ./7. */
static void add_named(sources *all, const char *name)
{
    struct stat facts;
    int64_t pid = 0;
    if (parse_integer(name, 1, INT_MAX, &pid)) {
        if (!sources_add_live(all, (int)pid))
            fail("neither process %d nor any of its descendants has a communicator", (int)pid);
    } else if (stat(name, &facts) != 0) {
        fail("cannot read %s: %s", name, strerror(errno));
    } else if (S_ISDIR(facts.st_mode)) {
        sources_add_folder(all, name);
    } else {
        sources_add_file(all, name);
    }
}

static void add_usual(sources *all)
{
    char folder[PATH_MAX];
    const char *setting = NULL;
    struct stat facts;
    if (sources_add_live(all, 0))
        return;
    must(rdl_config_get(NULL, "trace_dir", &setting));
    if (!snapshot_folder(setting, folder, sizeof folder))
        fail("no job is running on this host, and the setting trace_dir is off");
    if (stat(folder, &facts) != 0)
        fail("no job is running on this host, and there are no records in %s", folder);
    sources_add_folder(all, folder);
}

static void save(const sources *all, const char *path)
{
    archive whole = {.format = &snapshot_format};
    for (const source *s = all->first; s; s = s->next)
        if (s->wanted && s->record.size > 0 &&
            archive_add(&whole, s->record.bytes, s->record.size) != RDL_OK)
            fail("%s", shared_last_error());
    if (archive_save(&whole, path) != RDL_OK)
        fail("%s", shared_last_error());
    free(whole.bytes);
}

static void export_timeline(const job *j, const char *path)
{
    FILE *file = fopen(path, "we");
    if (file)
        timeline_write(file, j);
    if (!file || ferror(file) || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

typedef struct request {
    const char *timeline;
    const char *saved;
    const char **names;
    size_t name_count;
} request;

static request read_request(args *line)
{
    size_t most = 0;
    while (line->next[most])
        most++;
    request r = {.names = allocate(most, sizeof(char *))};
    while (*line->next) {
        args_answer_help(line, help);
        if (args_text(line, "timeline", &r.timeline) || args_text(line, "save", &r.saved))
            continue;
        if (args_at_option(line))
            args_refuse_next(line);
        r.names[r.name_count++] = *line->next++;
    }
    if (r.timeline && !json_is_built_in)
        refuse("--timeline needs jansson, which this build lacks");
    return r;
}

int command_trace(args *line)
{
    request r = read_request(line);
    sources all = {NULL};
    job j = {.ranks = NULL};
    for (size_t i = 0; i < r.name_count; i++)
        add_named(&all, r.names[i]);
    if (r.name_count == 0)
        add_usual(&all);
    int left_out = sources_choose(&all);
    for (source *s = all.first; s; s = s->next)
        if (s->wanted && job_add(&j, &s->record) != RDL_OK)
            fail("%s", shared_last_error());
    if (j.rank_count == 0)
        fail("there are no records there");
    job_merge(&j);
    tell_story(stdout, &j);
    if (left_out > 0)
        printf("\n%d %s left out.\n", left_out,
               left_out == 1 ? "record of other jobs is" : "records of other jobs are");
    finish_output();
    if (r.saved)
        save(&all, r.saved);
    if (r.timeline)
        export_timeline(&j, r.timeline);
    job_free(&j);
    sources_free(&all);
    free((void *)r.names);
    return 0;
}
