#include "mpi_library.h"

#include <stdio.h>
#include <string.h>

#include "common/fail.h"
#include "common/library.h"
#include "measure/pattern.h"
#include "reduce/reduce.h"

mpi_library mpi;

typedef struct constant {
    const char *open_mpi;
    mpi_handle mpich;
} constant;

static const constant world = {"ompi_mpi_comm_world", 0x44000000};

static const constant types[] = {
    [RDL_INT8] = {"ompi_mpi_int8_t", 0x4c000137},
    [RDL_UINT8] = {"ompi_mpi_uint8_t", 0x4c00013b},
    [RDL_INT16] = {"ompi_mpi_int16_t", 0x4c000238},
    [RDL_UINT16] = {"ompi_mpi_uint16_t", 0x4c00023c},
    [RDL_INT32] = {"ompi_mpi_int32_t", 0x4c000439},
    [RDL_UINT32] = {"ompi_mpi_uint32_t", 0x4c00043d},
    [RDL_INT64] = {"ompi_mpi_int64_t", 0x4c00083a},
    [RDL_UINT64] = {"ompi_mpi_uint64_t", 0x4c00083e},
    [RDL_FLOAT32] = {"ompi_mpi_float", 0x4c00040a},
    [RDL_FLOAT64] = {"ompi_mpi_double", 0x4c00080b},
};

static const constant ops[] = {
    [RDL_SUM] = {"ompi_mpi_op_sum", 0x58000003},  [RDL_PRODUCT] = {"ompi_mpi_op_prod", 0x58000004},
    [RDL_MIN] = {"ompi_mpi_op_min", 0x58000002},  [RDL_MAX] = {"ompi_mpi_op_max", 0x58000001},
    [RDL_AND] = {"ompi_mpi_op_band", 0x58000006}, [RDL_OR] = {"ompi_mpi_op_bor", 0x58000008},
    [RDL_XOR] = {"ompi_mpi_op_bxor", 0x5800000a},
};

static bool is_open_mpi(library opened)
{
    return dlsym(opened.handle, world.open_mpi) != NULL;
}

static mpi_handle resolve(library opened, constant wanted)
{
    if (wanted.open_mpi && is_open_mpi(opened))
        return (mpi_handle)library_require(opened, wanted.open_mpi);
    return wanted.mpich;
}

static void resolve_constants(library opened)
{
    mpi.world = resolve(opened, world);
    mpi.in_place = (void *)(intptr_t)(is_open_mpi(opened) ? 1 : -1);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        mpi.types[i] = resolve(opened, types[i]);
    mpi.types[RDL_FLOAT16] = mpi.types[RDL_BFLOAT16] = mpi.types[RDL_UINT16];
    mpi.types[RDL_FLOAT8_E4M3] = mpi.types[RDL_FLOAT8_E5M2] = mpi.types[RDL_UINT8];
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        mpi.ops[i] = resolve(opened, ops[i]);
}

/* Keeps the words of the first clause, such as "MPICH Version: 5.0.2". */
static void read_name(void)
{
    static char version[8192]; /* MPICH's MPI_MAX_LIBRARY_VERSION_STRING, the larger one */
    int length = 0;
    mpi.Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    for (const char *word = strtok(version, " \t"); word; word = strtok(NULL, " \t")) {
        size_t used = strlen(mpi.name);
        (void)snprintf(mpi.name + used, sizeof mpi.name - used, "%s%s", used ? " " : "", word);
    }
}

void mpi_load(const char *path)
{
    /* Global, because an MPI's plug-ins may look to it for their symbols. */
    library opened = library_open("an MPI library", path, RTLD_GLOBAL);
#define RESOLVE(name, ...) *(void **)&mpi.name = library_require(opened, "MPI_" #name);
    MPI_FUNCTIONS(RESOLVE)
    resolve_constants(opened);
    read_name();
}

static const reduce_unit *fastest_unit;

/* With Roundel's own vector loop, so that the arithmetic favours neither. */
static void add_bfloat16(void *in, void *in_and_out, const int *count, void *type)
{
    (void)type;
    fastest_unit->run(
        &(reduce_job){.type = RDL_BFLOAT16,
                      .op = RDL_SUM,
                      .ranks = 1,
                      .source_count = 2,
                      .sources = (reduce_source[]){{.data = in}, {.data = in_and_out}},
                      .count = (size_t)*count,
                      .result = in_and_out});
}

void mpi_start(int *argc, char ***argv)
{
    const bool commutes = true;
    fastest_unit = reduce_unit_at(0);
    mpi.Init(argc, argv);
    mpi.Op_create(add_bfloat16, commutes, &mpi.bfloat16_sum);
}

bool mpi_can_reduce(rdl_type type, rdl_op op)
{
    if (type == RDL_BFLOAT16)
        return op == RDL_SUM;
    return op != RDL_AVERAGE && (type_is_integer(type) || rdl_type_size(type) >= sizeof(float));
}
