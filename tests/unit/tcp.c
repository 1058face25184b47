/* How the kernel is told to probe an idle connection. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/wait.h"
#include "link/tcp.h"
#include "unit.h"

static int option_of(int fd, int name)
{
    int value = 0;
    assert_int_equal(getsockopt(fd, IPPROTO_TCP, name, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

TEST(every_heartbeat_outlasts_a_lost_probe_and_leaves_time_for_the_news)
{
    for (int heartbeat = 5; heartbeat <= 3600; heartbeat++) {
        int fd = tcp_socket(AF_INET);
        wire *w = NULL;
        assert_true(fd >= 0);
        assert_int_equal(tcp_wire_open(fd, heartbeat * SECOND, &w), RDL_OK);
        int probes = option_of(fd, TCP_KEEPCNT);
        assert_true(probes >= 2);
        assert_in_range(option_of(fd, TCP_KEEPIDLE) + probes * option_of(fd, TCP_KEEPINTVL),
                        heartbeat / 2, heartbeat * 2 / 3);
        w->ops->close(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_heartbeat_outlasts_a_lost_probe_and_leaves_time_for_the_news)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
