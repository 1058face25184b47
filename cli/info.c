#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "common/fail.h"
#include "launch/placement.h"
#include "measure/json.h"

static const char *const help[] = {
    "usage: roundel info\n"
    "\n"
    "Shows the devices, what this build offers and lacks, and the settings in force.\n"
    "The exit status is 1 if the environment holds a bad setting.\n",
    NULL};

static void print_devices(rdl_device_kind kind, const char *kind_name)
{
    int count = rdl_device_count(kind);
    /* The cpu devices are all alike. */
    int shown = kind == RDL_DEVICE_CPU && count > 0 ? 1 : count;
    if (count == 0)
        printf("  %-10s none\n", kind_name);
    for (int ordinal = 0; ordinal < shown; ordinal++) {
        rdl_device *device = NULL;
        rdl_device_info info = {.struct_size = sizeof info};
        char label[40];
        (void)snprintf(label, sizeof label, shown < count ? "%s 0-%d" : "%s %d", kind_name,
                       shown < count ? count - 1 : ordinal);
        if (rdl_device_get(kind, ordinal, &device) || rdl_device_get_info(device, &info))
            printf("  %-10s unusable: %s\n", label, rdl_last_error());
        else
            printf("  %-10s %s, %s, %d multiprocessors, %.1f GiB\n", label, info.name,
                   info.architecture, info.multiprocessors, (double)info.memory_bytes / (1 << 30));
    }
}

static void print_feature(const char *name, bool available, const char *detail)
{
    printf("  %-16s %-4s %s\n", name, available ? "yes" : "no", detail ? detail : "");
}

static void print_features(void)
{
    const char *name = NULL;
    const char *detail = NULL;
    bool available = false;
    puts("\nlibrary");
    for (size_t i = 0; rdl_feature_at(i, &name, &available, &detail); i++)
        print_feature(name, available, detail);
    puts("\nprogram");
    print_feature("hwloc", placement_uses_hwloc,
                  placement_uses_hwloc
                      ? "ranks are bound by cores and caches"
                      : "not in this build: ranks are bound by splitting the CPU mask in order");
    print_feature("jansson", json_is_built_in,
                  json_is_built_in ? "`roundel bench --json` works"
                                   : "not in this build: `roundel bench --json` is refused");
}

static void print_setting(const char *key, const char *meaning)
{
    const char *value = NULL;
    must(rdl_config_get(NULL, key, &value));
    /* This output gets pasted into bug reports. */
    if (strcmp(key, "token") == 0 && *value)
        value = "(set, not shown)";
    printf("  %s = %s  [ROUNDEL_", key, *value ? value : "(unset)");
    for (const char *letter = key; *letter; letter++)
        putchar(toupper((unsigned char)*letter));
    printf("]\n      %s\n", meaning);
}

int command_info(args *line)
{
    args_answer_help(line, help);
    if (*line->next)
        args_refuse_next(line);
    printf("roundel %s\n\ndevices\n", rdl_version());
    print_devices(RDL_DEVICE_CPU, "cpu");
    print_devices(RDL_DEVICE_CUDA, "cuda");
    print_devices(RDL_DEVICE_HIP, "hip");
    print_features();
    puts("\nsettings");
    const char *key = NULL;
    const char *meaning = NULL;
    for (size_t i = 0; rdl_config_key_at(i, &key, &meaning); i++)
        print_setting(key, meaning);
    finish_output();
    must(rdl_config_validate(NULL));
    return 0;
}
