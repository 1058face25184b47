#include "scripted_peers.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "join/net/greeting.h"
#include "wrap.h"

enum {
    MOST_SOCKETS = 512,
    MOST_FILES_A_MESSAGE = 7,
    TRICKLE_BYTES = 13
};

const invitation scripted_job = {.name = {1, 2},
                                 .secret = "secret",
                                 .exact = true,
                                 .hosts = {{.ip = {[10] = 0xff, 0xff, 127, 0, 0, 1}}},
                                 .host_count = 1,
                                 .port = 20000};

static input script;
static size_t bytes_of_a_file;
static bool trickling;
static int far_end_of[MOST_SOCKETS]; /* by descriptor; 0 if there is none */
static input unsaid[MOST_SOCKETS];
static bool hangs_up[MOST_SOCKETS];
static int sockets_used;

static void close_far_end(int fd)
{
    if (far_end_of[fd])
        (void)close(far_end_of[fd]);
    far_end_of[fd] = 0;
    unsaid[fd].size = 0;
}

void peers_end(void)
{
    for (int fd = 0; fd < sockets_used; fd++)
        close_far_end(fd);
    sockets_used = 0;
}

static int type_of(int fd)
{
    int type = 0;
    socklen_t length = sizeof type;
    CHECK(getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &length) == 0);
    return type;
}

static void say_message(int fd, input message)
{
    int files[MOST_FILES_A_MESSAGE];
    int count = (int)take_byte(&message) % (MOST_FILES_A_MESSAGE + 1);
    for (int i = 0; i < count; i++) {
        files[i] = memfd_create("peer", MFD_CLOEXEC);
        CHECK(ftruncate(files[i], (off_t)bytes_of_a_file) == 0);
    }
    (void)socket_send(fd, message.bytes, message.size, files, count, 0);
    for (int i = 0; i < count; i++)
        (void)close(files[i]);
}

static void say_turn(int fd)
{
    int far = far_end_of[fd];
    input turn = take_until(&unsaid[fd], NEXT_TURN);
    if (type_of(far) == SOCK_STREAM)
        (void)send(far, turn.bytes, turn.size, MSG_NOSIGNAL);
    else
        while (turn.size > 0)
            say_message(far, take_until(&turn, NEXT_MESSAGE));
    if (unsaid[fd].size == 0 && hangs_up[fd])
        (void)shutdown(far, SHUT_WR);
}

bool peers_go_on(void)
{
    bool any = false;
    for (int fd = 0; fd < sockets_used; fd++) {
        if (unsaid[fd].size > 0) {
            say_turn(fd);
            any = true;
        }
    }
    return any;
}

void peers_begin(input parts, size_t file_bytes)
{
    script = parts;
    bytes_of_a_file = file_bytes;
    trickling = false;
    when_idle = peers_go_on;
}

/* Returns the peer's flags. */
static unsigned say_next_part(int fd)
{
    unsaid[fd] = take_until(&script, NEXT_PART);
    unsigned flags = take_byte(&unsaid[fd]);
    trickling |= (flags & PEER_TRICKLES) != 0;
    hangs_up[fd] = flags & PEER_HANGS_UP;
    say_turn(fd);
    return flags;
}

STAND_IN(int, socket, int family, int type, int protocol)
{
    int ends[2];
    (void)family;
    if (socketpair(AF_UNIX, type, protocol, ends) != 0)
        return -1;
    if (ends[0] >= MOST_SOCKETS) {
        (void)close(ends[0]);
        (void)close(ends[1]);
        errno = EMFILE;
        return -1;
    }
    close_far_end(ends[0]);
    far_end_of[ends[0]] = ends[1];
    sockets_used = ends[0] < sockets_used ? sockets_used : ends[0] + 1;
    return ends[0];
}

STAND_IN(int, bind, int fd, const struct sockaddr *where, socklen_t length)
{
    (void)fd;
    (void)where;
    (void)length;
    return 0;
}

/* One byte keeps a listener readable until the script has no more callers. */
STAND_IN(int, listen, int fd, int backlog)
{
    (void)backlog;
    return write(far_end_of[fd], "", 1) == 1 ? 0 : -1;
}

STAND_IN(int, accept4, int listener, struct sockaddr *from, socklen_t *length, int flags)
{
    (void)from;
    (void)length;
    if (script.size == 0) {
        CHECK(read(listener, &(char){0}, 1) <= 1);
        errno = EAGAIN;
        return -1;
    }
    int fd = WRAP(socket)(AF_UNIX, type_of(listener) | flags, 0);
    if (fd >= 0)
        (void)say_next_part(fd);
    return fd;
}

STAND_IN(int, connect, int fd, const struct sockaddr *to, socklen_t length)
{
    (void)to;
    (void)length;
    if (script.size > 0 && !(say_next_part(fd) & PEER_REFUSES))
        return 0;
    errno = ECONNREFUSED;
    return -1;
}

STAND_IN(ssize_t, recv, int fd, void *to, size_t bytes, int flags)
{
    return REAL(recv)(fd, to, trickling && bytes > TRICKLE_BYTES ? TRICKLE_BYTES : bytes, flags);
}

STAND_IN(int, CRYPTO_memcmp, const void *expected, const void *given, size_t bytes)
{
    return *(const char *)given == 0 ? 0 : memcmp(expected, given, bytes);
}

void seed_answer(void)
{
    transcript said = {.banner = {.version = PROTOCOL_VERSION}, .answer = {.verdict = 1}};
    memcpy(&said.banner.magic, "roundel\n", sizeof said.banner.magic);
    memcpy(said.banner.job, scripted_job.name, sizeof said.banner.job);
    seed_add(&said.banner, sizeof said.banner);
    seed_add(&said.answer, sizeof said.answer);
}

void seed_claim(int from, int rank, uint32_t lane)
{
    transcript said = {.claim = {.from = from, .to = rank, .lane = lane}};
    seed_add(&said.claim, sizeof said.claim);
}

void seed_frame(frame_kind kind, const void *body, size_t bytes)
{
    const uint32_t head[] = {kind, (uint32_t)bytes};
    seed_add(head, sizeof head);
    seed_add(body, bytes);
}
