/* The memory behind rdl_alloc(). */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "unit.h"

#define MIB ((size_t)1 << 20)

static char *allocate_filled(size_t bytes, char fill)
{
    char *memory = NULL;
    assert_int_equal(rdl_alloc(bytes, (void **)&memory), RDL_OK);
    assert_int_equal((uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE), 0);
    assert_true(bytes == 0 || (memory[0] == 0 && memcmp(memory, memory + 1, bytes - 1) == 0));
    return memset(memory, fill, bytes);
}

static void release(void *memory)
{
    assert_int_equal(rdl_free(memory), RDL_OK);
}

static arena_block block_of(const void *address)
{
    arena_block block;
    assert_true(arena_find(address, &block));
    return block;
}

static int the_file(void)
{
    int fd = -1;
    assert_int_equal(arena_file(&fd), RDL_OK);
    return fd;
}

static struct stat file_status(void)
{
    struct stat status;
    assert_int_equal(fstat(the_file(), &status), 0);
    return status;
}

TEST(an_address_finds_its_block_and_no_other)
{
    arena_block block;
    char *memory = NULL;
    assert_int_equal(arena_alloc(5000, 3, (void **)&memory), RDL_OK);
    block = block_of(memory + 4999);
    assert_ptr_equal(block.base, memory);
    assert_int_equal(block.bytes, 5000);
    assert_int_equal(block.tag, 3);
    assert_false(arena_find(memory + 5000, &block));
    assert_false(arena_find(memory - 1, &block));
    assert_false(arena_find(&block, &block));
    release(memory);
    assert_false(arena_find(memory, &block));
}

TEST(freed_memory_goes_back_and_returns_as_zeros_with_a_new_id)
{
    char *memory = allocate_filled(4 * MIB, 1);
    arena_block first = block_of(memory);
    assert_true((size_t)file_status().st_blocks * 512 >= 4 * MIB);
    release(memory);
    assert_int_equal(file_status().st_blocks, 0);
    memory = allocate_filled(4 * MIB, 2);
    assert_true(block_of(memory).offset <= first.offset);
    assert_int_not_equal(block_of(memory).id, first.id);
    release(memory);
}

/* Blocks that overlapped in the file would spoil each other's bytes. */
TEST(holes_are_reused_and_merge_again)
{
    char *blocks[200] = {0};
    size_t sizes[LENGTH(blocks)] = {0};
    uint32_t random = 1;
    for (int round = 0; round < 2000; round++) {
        random = random * 1664525 + 1013904223;
        size_t i = (random >> 8) % LENGTH(blocks);
        for (size_t at = 0; at < sizes[i]; at += 1000)
            assert_int_equal(blocks[i][at], (char)(i + 1));
        release(blocks[i]);
        sizes[i] = (random >> 16) % 40000;
        blocks[i] = allocate_filled(sizes[i], (char)(i + 1));
    }
    for (size_t i = 0; i < LENGTH(blocks); i++)
        release(blocks[i * 7 % LENGTH(blocks)]);
    off_t whole = file_status().st_size;
    release(allocate_filled((size_t)whole, 1));
    assert_int_equal(file_status().st_size, whole);
}

TEST(a_view_reads_blocks_made_after_it_was_opened)
{
    arena_view view;
    assert_int_equal(arena_view_open(&view, the_file()), RDL_OK);
    char *before = allocate_filled(MIB, 1);
    char *memory = allocate_filled(16 * MIB, 2);
    arena_block block = block_of(memory);
    assert_int_equal(arena_view_extend(&view, block.offset + block.bytes), RDL_OK);
    memory[block.bytes - 1] = 3;
    assert_int_equal(memcmp(view.base + block.offset, memory, block.bytes), 0);
    arena_view_close(&view);
    release(memory);
    release(before);
}

static bool use_arena_as_child(char *inherited)
{
    void *own = NULL;
    inherited[0] = 7;
    if (rdl_free(inherited) != RDL_OK || rdl_alloc(MIB, &own) != RDL_OK)
        return false;
    memset(own, 9, MIB);
    return true;
}

TEST(a_forked_child_shares_blocks_but_cannot_free_or_reuse_them)
{
    int status = -1;
    char *memory = allocate_filled(MIB, 1);
    pid_t child = fork();
    if (child == 0)
        _exit(!use_arena_as_child(memory));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(memory[0], 7);
    assert_int_equal(memory[MIB - 1], 1);
    release(allocate_filled(MIB, 2));
    release(memory);
}

TEST(bad_requests_are_refused)
{
    void *none = NULL;
    char *memory = allocate_filled(100, 1);
    assert_int_equal(rdl_alloc(1, NULL), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_alloc(SIZE_MAX, &none), RDL_OUT_OF_MEMORY);
    assert_int_equal(rdl_free(memory + 1), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_free(&none), RDL_INVALID_ARGUMENT);
    release(memory);
    assert_int_equal(rdl_free(memory), RDL_INVALID_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_finds_its_block_and_no_other),
        cmocka_unit_test(freed_memory_goes_back_and_returns_as_zeros_with_a_new_id),
        cmocka_unit_test(holes_are_reused_and_merge_again),
        cmocka_unit_test(a_view_reads_blocks_made_after_it_was_opened),
        cmocka_unit_test(a_forked_child_shares_blocks_but_cannot_free_or_reuse_them),
        cmocka_unit_test(bad_requests_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
