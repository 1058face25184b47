/* Addresses, and the choice of an interface. */
#include "join/address_choice.h"
#include "unit.h"

static address numeric(const char *text)
{
    address parsed;
    assert_true(address_parse(text, &parsed));
    return parsed;
}

static void assert_address(const address *a, const char *expected)
{
    char text[ADDRESS_TEXT_BYTES];
    address_format(a, text);
    assert_string_equal(text, expected);
}

static void check_resolves(const char *name, const char *expected)
{
    address found[ADDRESS_MOST_A_NAME];
    int count = 0;
    assert_int_equal(address_resolve(name, found, &count), RDL_OK);
    assert_int_equal(count, 1);
    assert_int_equal(found->port, 0);
    assert_address(found, expected);
}

TEST(numbers_need_no_name_server)
{
    check_resolves("10.0.0.7", "10.0.0.7");
    check_resolves("FD00:0::7", "fd00::7");
    check_resolves("[fd00::7]", "fd00::7");
    check_resolves("::ffff:10.0.0.7", "10.0.0.7");
}

TEST(a_name_is_looked_up)
{
    address found[ADDRESS_MOST_A_NAME];
    int count = 0;
    assert_int_equal(address_resolve("localhost", found, &count), RDL_OK);
    assert_in_range(count, 1, ADDRESS_MOST_A_NAME);
    for (int i = 0; i < count; i++)
        assert_true(address_is_loopback(&found[i]));
    assert_int_equal(address_resolve("", found, &count), RDL_SYSTEM_ERROR);
    assert_contains(rdl_last_error(), "cannot find the address");
}

TEST(kinds_of_address)
{
    static const struct {
        const char *text;
        bool any, loopback, ipv4;
    } cases[] = {{"::", true, false, false},       {"0.0.0.0", true, false, true},
                 {"::1", false, true, false},      {"127.3.2.1", false, true, true},
                 {"0.0.0.1", false, false, true},  {"::7f00:1", false, false, false},
                 {"10.0.0.0", false, false, true}, {"fd00::", false, false, false}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        address a = numeric(cases[i].text);
        assert_int_equal(address_is_any(&a), cases[i].any);
        assert_int_equal(address_is_loopback(&a), cases[i].loopback);
        assert_int_equal(address_names_loopback(cases[i].text), cases[i].loopback);
        assert_int_equal(address_is_ipv4(&a), cases[i].ipv4);
    }
    assert_true(address_names_loopback("LocalHost"));
    assert_false(address_names_loopback("localhost7"));
}

static rdl_status choose(const char *interface, address *chosen)
{
    const address_offer offers[] = {{"lo", numeric("::1"), false},
                                    {"lo", numeric("127.0.0.1"), false},
                                    {"docker0", numeric("172.17.0.1"), false},
                                    {"usb0", numeric("169.254.3.1"), false},
                                    {"wlan0", numeric("fe80::9"), false},
                                    {"ib0", numeric("10.1.2.3"), false},
                                    {"eth10", numeric("10.2.0.1"), false},
                                    {"eth1", numeric("fe80::1"), true},
                                    {"eth1", numeric("fd00::5"), true},
                                    {"eth1", numeric("10.3.0.1"), true}};
    return address_choose_among(offers, LENGTH(offers), interface, chosen);
}

static void check_chooses(const char *interface, const char *expected)
{
    address chosen;
    assert_int_equal(choose(interface, &chosen), RDL_OK);
    assert_address(&chosen, expected);
}

TEST(by_default_the_way_out_comes_first)
{
    check_chooses("", "10.3.0.1");
    check_chooses("^10.3.0.1", "fd00::5");
    check_chooses("^eth", "10.1.2.3");
    check_chooses("^eth,ib", "127.0.0.1");
    check_chooses("^eth,ib,lo", "172.17.0.1");
}

TEST(a_list_is_in_order_of_preference)
{
    check_chooses("ib,eth", "10.1.2.3");
    check_chooses("mlx, eth ,ib", "10.3.0.1");
    check_chooses("docker", "172.17.0.1");
    check_chooses("lo", "127.0.0.1");
    check_chooses("usb0", "169.254.3.1");
    check_chooses("=eth,eth10", "10.2.0.1");
    check_chooses("^=eth1,ib0", "10.2.0.1");
}

TEST(addresses_and_subnets_select)
{
    check_chooses("10.2.0.1", "10.2.0.1");
    check_chooses("10.0.0.0/15", "10.1.2.3");
    check_chooses("10.2.77.1/16", "10.2.0.1");
    check_chooses("[::1]", "::1");
    check_chooses("::/0", "fd00::5");
    check_chooses("^0.0.0.0/0", "fd00::5");
}

TEST(a_bad_selection_says_why)
{
    static const char *const cases[][2] = {
        {"mlx", "ib0 10.1.2.3, eth10"},  {"wlan0", "selects none"},
        {"=eth", "selects none"},        {"10.0.0.0/16", "selects none"},
        {"10.0.0.0/33", "from 0 to 32"}, {"eth/8", "not a subnet"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        address chosen;
        assert_int_equal(choose(cases[i][0], &chosen), RDL_INVALID_ARGUMENT);
        assert_contains(rdl_last_error(), cases[i][1]);
    }
}

TEST(this_host_has_what_is_chosen)
{
    address chosen;
    assert_int_equal(address_choose("=lo", &chosen), RDL_OK);
    assert_true(address_is_loopback(&chosen));
    assert_int_equal(address_choose("", &chosen), RDL_OK);
    assert_true(address_is_own(&chosen));
    chosen = numeric("2001:db8::77");
    assert_false(address_is_own(&chosen));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_need_no_name_server),
                                       cmocka_unit_test(a_name_is_looked_up),
                                       cmocka_unit_test(kinds_of_address),
                                       cmocka_unit_test(by_default_the_way_out_comes_first),
                                       cmocka_unit_test(a_list_is_in_order_of_preference),
                                       cmocka_unit_test(addresses_and_subnets_select),
                                       cmocka_unit_test(a_bad_selection_says_why),
                                       cmocka_unit_test(this_host_has_what_is_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
