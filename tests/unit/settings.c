/* The table of settings, from calls and from the environment. */
#include <stdio.h>
#include <stdlib.h>

#include "base/settings.h"
#include "base/wait.h"
#include "unit.h"

static rdl_config *config;

static int start_afresh(void **state)
{
    (void)state;
    return clearenv() != 0 || rdl_config_create(&config) != RDL_OK;
}

static int finish(void **state)
{
    (void)state;
    rdl_config_destroy(config);
    return 0;
}

static settings resolve(void)
{
    settings resolved;
    assert_int_equal(settings_resolve(config, &resolved), RDL_OK);
    return resolved;
}

static void set(const char *key, const char *value)
{
    assert_int_equal(rdl_config_set(config, key, value), RDL_OK);
}

static const char *get(const char *key)
{
    const char *value = NULL;
    assert_int_equal(rdl_config_get(config, key, &value), RDL_OK);
    return value;
}

TEST(defaults)
{
    settings s = resolve();
    assert_int_equal(s.timeout, 1800 * SECOND);
    assert_int_equal(s.warn_after, 60 * SECOND);
    assert_int_equal(s.algorithm, ALGORITHM_AUTO);
    assert_int_equal(s.log, LOG_WARN);
    assert_false(s.check_pointers);
    assert_string_equal(s.token, "");
}

TEST(every_listed_key_has_help_and_takes_its_own_default)
{
    const char *key = NULL;
    const char *help = NULL;
    size_t count = 0;
    for (; rdl_config_key_at(count, &key, &help); count++) {
        assert_true(strlen(help) > 0);
        set(key, get(key));
    }
    assert_true(count > 0);
    assert_int_equal(rdl_config_validate(config), RDL_OK);
}

TEST(keys_and_values_as_people_type_them)
{
    set("Timeout", " 1.5 min ");
    set("warn-after", "never");
    set("ALGORITHM", "Two-Shot");
    set("check_pointers", "Yes");
    set("slot", "64 kb");
    set("max_blocks", "AUTO");
    set("token", " open sesame\n");
    settings s = resolve();
    assert_int_equal(s.timeout, 90 * SECOND);
    assert_int_equal(s.warn_after, FOREVER);
    assert_int_equal(s.algorithm, ALGORITHM_TWO_SHOT);
    assert_true(s.check_pointers);
    assert_int_equal(s.slot, 65536);
    assert_int_equal(s.max_blocks, 0);
    assert_string_equal(s.token, "open sesame");
}

TEST(a_call_wins_over_the_environment_until_it_is_unset)
{
    assert_int_equal(setenv("ROUNDEL_TIMEOUT", "7s", 1), 0);
    assert_int_equal(resolve().timeout, 7 * SECOND);
    set("timeout", "8s");
    set("TIMEOUT", "9s");
    assert_int_equal(resolve().timeout, 9 * SECOND);
    set("timeout", NULL);
    assert_string_equal(get("timeout"), "7s");
    assert_int_equal(setenv("ROUNDEL_TIMEOUT", " ", 1), 0);
    assert_int_equal(resolve().timeout, 1800 * SECOND);
}

TEST(a_bad_value_is_named_with_what_would_do)
{
    static const char *const cases[][3] = {{"timeout", "0", "1 ms up"},
                                           {"heartbeat", "4s", "from 5 s to 3600 s"},
                                           {"heartbeat", "never", "from 5 s to 3600 s"},
                                           {"timeout", "-1", "never"},
                                           {"timeout", "auto", "30min"},
                                           {"algorithm", "fastest", "two_shot"},
                                           {"slot", "1023", "1 KiB"},
                                           {"slot", "1G", "MiB"},
                                           {"staging", "63KiB", "64 KiB"},
                                           {"max_blocks", "0", "whole number"},
                                           {"check_pointers", "2", "on or off"},
                                           {"log", "", "debug"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_int_equal(rdl_config_set(config, cases[i][0], cases[i][1]), RDL_INVALID_ARGUMENT);
        assert_int_equal(rdl_config_validate(config), RDL_INVALID_ARGUMENT);
        for (size_t part = 0; part < LENGTH(cases[i]); part++)
            assert_contains(rdl_last_error(), cases[i][part]);
        set(cases[i][0], NULL);
        assert_int_equal(rdl_config_validate(config), RDL_OK);
    }
}

TEST(a_bad_variable_is_named_unless_a_call_overrides_it)
{
    assert_int_equal(setenv("ROUNDEL_SLOT", "huge", 1), 0);
    assert_int_equal(rdl_config_validate(NULL), RDL_INVALID_ARGUMENT);
    assert_contains(rdl_last_error(), "ROUNDEL_SLOT is \"huge\"");
    set("slot", "1KiB");
    assert_int_equal(resolve().slot, 1024);
}

TEST(a_token_that_is_too_long_is_not_shown)
{
    char token[SETTINGS_TEXT_BYTES + 1] = "";
    memset(token, 'z', SETTINGS_TEXT_BYTES);
    assert_int_equal(rdl_config_set(config, "token", token), RDL_INVALID_ARGUMENT);
    assert_null(strstr(rdl_last_error(), "zz"));
    set("token", token + 1);
    assert_string_equal(resolve().token, token + 1);
}

TEST(vendor_keys_are_kept_as_they_are)
{
    const char *value = NULL;
    char key[32];
    for (int i = 0; i < 100; i++) {
        (void)snprintf(key, sizeof key, "NCCL_KNOB%d", i);
        set(key, key);
    }
    set("nccl_knob7", NULL);
    assert_string_equal(get("nccl_knob99"), "NCCL_KNOB99");
    assert_int_equal(rdl_config_get(config, "nccl_knob7", &value), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_config_validate(config), RDL_OK);
}

TEST(unknown_keys_and_null_arguments_are_refused)
{
    const char *value = NULL;
    assert_int_equal(rdl_config_get(config, "timout", &value), RDL_INVALID_ARGUMENT);
    assert_contains(rdl_last_error(), "timout");
    assert_int_equal(rdl_config_set(config, "timout", NULL), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_config_set(config, NULL, "1"), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_config_set(NULL, "timeout", "1"), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_config_get(config, "timeout", NULL), RDL_INVALID_ARGUMENT);
    assert_int_equal(rdl_config_validate(config), RDL_OK);
}

#define WITH_CONFIG(test) cmocka_unit_test_setup_teardown(test, start_afresh, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CONFIG(defaults),
        WITH_CONFIG(every_listed_key_has_help_and_takes_its_own_default),
        WITH_CONFIG(keys_and_values_as_people_type_them),
        WITH_CONFIG(a_call_wins_over_the_environment_until_it_is_unset),
        WITH_CONFIG(a_bad_value_is_named_with_what_would_do),
        WITH_CONFIG(a_bad_variable_is_named_unless_a_call_overrides_it),
        WITH_CONFIG(a_token_that_is_too_long_is_not_shown),
        WITH_CONFIG(vendor_keys_are_kept_as_they_are),
        WITH_CONFIG(unknown_keys_and_null_arguments_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
