/* Pieces of error messages, and the error text itself. */
#include <errno.h>
#include <pthread.h>

#include "base/error.h"
#include "base/text.h"
#include "base/wait.h"
#include "unit.h"

/* An 'x' in the picture lists the rank at that position. */
static void check_ranks(const char *picture, const char *expected)
{
    bool listed[64];
    char text[ERROR_TEXT_BYTES] = "";
    int size = 0;
    int count = 0;
    for (; picture[size]; size++) {
        listed[size] = picture[size] == 'x';
        count += listed[size];
    }
    assert_int_equal(text_append_ranks(text, sizeof text, listed, size), count);
    assert_string_equal(text, expected);
}

TEST(ranks_are_listed_in_runs)
{
    check_ranks("....", "");
    check_ranks("..x.", "rank 2");
    check_ranks("xx..", "ranks 0, 1");
    check_ranks(".x.xxx", "ranks 1, 3-5");
    check_ranks("xxxx..xx.x", "ranks 0-3, 6, 7, 9");
}

TEST(a_long_list_ends_with_its_total)
{
    bool listed[1024];
    char text[ERROR_TEXT_BYTES] = "";
    for (size_t rank = 0; rank < LENGTH(listed); rank++)
        listed[rank] = rank % 2;
    assert_int_equal(text_append_ranks(text, sizeof text, listed, LENGTH(listed)), 512);
    assert_contains(text, "ranks 1, 3, 5");
    assert_contains(text, "512 in all");
}

TEST(text_is_cut_to_fit)
{
    char text[12] = "ab";
    text[8] = '!';
    text_append(text, 8, "%d", 123);
    text_append(text, 8, "%s", "too long");
    text_append(text, 8, "more");
    assert_string_equal(text, "ab123to");
    assert_int_equal(text[8], '!');
}

TEST(durations_use_a_whole_unit)
{
    char text[32] = "";
    text_append_duration(text, sizeof text, 90 * SECOND);
    text_append(text, sizeof text, ", ");
    text_append_duration(text, sizeof text, 1500 * MILLISECOND);
    assert_string_equal(text, "90 s, 1500 ms");
}

TEST(an_error_may_quote_the_one_before)
{
    errno = ENOSPC;
    assert_int_equal(error_from_errno("cannot grow %s", "it"), RDL_SYSTEM_ERROR);
    error_note("rank 3: %s", rdl_last_error());
    assert_contains(rdl_last_error(), "rank 3: cannot grow it");
    assert_contains(rdl_last_error(), strerror(ENOSPC));
}

static void *fail_elsewhere(void *unused)
{
    error_note("there");
    return unused;
}

TEST(each_thread_has_its_own_error)
{
    pthread_t other;
    error_note("here");
    assert_int_equal(pthread_create(&other, NULL, fail_elsewhere, NULL), 0);
    assert_int_equal(pthread_join(other, NULL), 0);
    assert_string_equal(rdl_last_error(), "here");
}

TEST(each_status_has_its_own_text)
{
    assert_string_equal(rdl_status_text((rdl_status)-1), rdl_status_text((rdl_status)99));
    for (rdl_status status = RDL_OK; status <= RDL_INTERNAL_ERROR; status++)
        for (rdl_status other = status + 1; other <= RDL_INTERNAL_ERROR + 1; other++)
            assert_string_not_equal(rdl_status_text(status), rdl_status_text(other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranks_are_listed_in_runs),
                                       cmocka_unit_test(a_long_list_ends_with_its_total),
                                       cmocka_unit_test(text_is_cut_to_fit),
                                       cmocka_unit_test(durations_use_a_whole_unit),
                                       cmocka_unit_test(an_error_may_quote_the_one_before),
                                       cmocka_unit_test(each_thread_has_its_own_error),
                                       cmocka_unit_test(each_status_has_its_own_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
