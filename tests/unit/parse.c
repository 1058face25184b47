/* Values as people type them. */
#include "base/parse.h"
#include "base/wait.h"
#include "unit.h"

#define UNTOUCHED 12345

typedef struct example {
    const char *text;
    int64_t value; /* UNTOUCHED if the text must be refused */
} example;

static void check_examples(bool (*parse)(const char *, int64_t *), const example *examples,
                           size_t count)
{
    for (const example *e = examples; e < examples + count; e++) {
        int64_t value = UNTOUCHED;
        bool parsed = parse(e->text, &value);
        if (parsed != (e->value != UNTOUCHED) || value != e->value)
            fail_msg("\"%s\" is %s, and gives %jd", e->text, parsed ? "accepted" : "refused",
                     (intmax_t)value);
    }
}

static void check_refused(bool (*parse)(const char *, int64_t *), const char *const *texts)
{
    for (; *texts; texts++)
        check_examples(parse, &(example){*texts, UNTOUCHED}, 1);
}

static bool as_size(const char *text, int64_t *value)
{
    return parse_size(text, (uint64_t *)value);
}

static bool as_percentage(const char *text, int64_t *value)
{
    return parse_integer(text, -100, 100, value);
}

static bool as_switch(const char *text, int64_t *value)
{
    bool on = false;
    if (!parse_switch(text, &on))
        return false;
    *value = on;
    return true;
}

TEST(sizes)
{
    static const example examples[] = {{"0", 0},
                                       {"4096", 4096},
                                       {"8 bytes", 8},
                                       {"64K", 65536},
                                       {" 64 KiB\n", 65536},
                                       {"64kb", 65536},
                                       {"1.5mb", 1572864},
                                       {".5Gi", 536870912},
                                       {"2T", INT64_C(2) << 40},
                                       {"010", 10},
                                       {"9223372036854775807", INT64_MAX}};
    check_examples(as_size, examples, LENGTH(examples));
    check_refused(as_size, (const char *[]){"", " ", "K", ".", "-1", "1-", "1_000", "1,5M", "1.2.3",
                                            "1e6", "0x10", "64 KK", "64 K 2", "8388608T",
                                            "9223372036854775808", "99999999999999999999", NULL});
}

TEST(durations)
{
    static const example examples[] = {
        {"90", 90 * SECOND},          {"1.5 s", 1500 * MILLISECOND},
        {"250ms", 250 * MILLISECOND}, {"20\u00b5s", 20 * MICROSECOND},
        {"30min", 1800 * SECOND},     {"5 Minutes", 300 * SECOND},
        {"2h", 7200 * SECOND},        {"1 day", 86400 * SECOND},
        {" Never ", FOREVER},         {"inf", FOREVER}};
    check_examples(parse_duration, examples, LENGTH(examples));
    check_refused(parse_duration, (const char *[]){"", "soon", "s", "-5s", "5 parsecs", "1h30min",
                                                   "1:30", "nan", "200000 days", NULL});
}

TEST(integers)
{
    static const example examples[] = {{"0", 0},     {" 42 ", 42},   {"+7", 7},
                                       {"100", 100}, {"-100", -100}, {"010", 10}};
    check_examples(as_percentage, examples, LENGTH(examples));
    check_refused(as_percentage, (const char *[]){"", " ", "101", "-101", "4.0", "4 2", "4x", "0x4",
                                                  "four", "99999999999999999999", NULL});
}

TEST(switches)
{
    static const example examples[] = {{"on", 1},  {"TRUE", 1},  {" yes\n", 1}, {"1", 1},
                                       {"Off", 0}, {"false", 0}, {"no", 0},     {"0", 0}};
    check_examples(as_switch, examples, LENGTH(examples));
    check_refused(as_switch, (const char *[]){"", "2", "-1", "10", "o", "maybe", NULL});
}

TEST(names)
{
    assert_true(parse_is_name("two_shot", "two_shot"));
    assert_true(parse_is_name(" Two-Shot\n", "two_shot"));
    assert_true(parse_is_name("twoshot", "two_shot"));
    assert_false(parse_is_name("two", "two_shot"));
    assert_false(parse_is_name("two_shots", "two_shot"));
    assert_false(parse_is_name("", "two_shot"));
}

static void check_endpoint(const char *text, const char *expected_host, int expected_port)
{
    char host[16] = "";
    uint16_t port = 1;
    assert_int_equal(parse_endpoint(text, host, sizeof host, &port), *expected_host != '\0');
    assert_string_equal(host, expected_host);
    assert_int_equal(port, expected_port);
}

TEST(endpoints)
{
    static const char *const bad[] = {"",     ":80",    "a:",  "a:0", "a:65536",         "a:http",
                                      "[::1", "[::1]8", "a b", "a,b", "sixteen-letters!"};
    check_endpoint(" node7\n", "node7", 1);
    check_endpoint("node7:29500 ", "node7", 29500);
    check_endpoint("TCP://10.0.0.7:80", "10.0.0.7", 80);
    check_endpoint("fd00::7", "fd00::7", 1);
    check_endpoint("[fd00::7]", "fd00::7", 1);
    check_endpoint("[fd00::7]:65535", "fd00::7", 65535);
    for (size_t i = 0; i < LENGTH(bad); i++)
        check_endpoint(bad[i], "", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes),    cmocka_unit_test(durations),
                                       cmocka_unit_test(integers), cmocka_unit_test(switches),
                                       cmocka_unit_test(names),    cmocka_unit_test(endpoints)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
