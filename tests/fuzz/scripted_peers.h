/* Sockets that lead nowhere but to the input. Each connection that the library dials or accepts is
 * one end of a socket pair, whose other end has already said the input's next part.
 *
 * A part starts with a byte of PEER_ flags. Over a Unix socket it goes on with messages, each after
 * a byte that counts the files which come with it. Over TCP it is the stream itself, and a proof of
 * the secret is right if it starts with a zero byte. */
#ifndef ROUNDEL_TESTS_SCRIPTED_PEERS_H
#define ROUNDEL_TESTS_SCRIPTED_PEERS_H

#include "fuzz.h"
#include "join/net/line.h"
#include "join/protocol.h"

/* Within a part: the rest is said only once the library waits and has nothing to read. */
#define NEXT_TURN "\n..\n"

enum {
    PEER_HANGS_UP = 1,
    PEER_REFUSES = 2, /* if it is dialled */
    PEER_TRICKLES = 4 /* reads are short from now on */
};

/* Files that peers send have `file_bytes`. */
void peers_begin(input parts, size_t file_bytes);
void peers_end(void);

/* Has each peer say its next turn. Returns whether any had one. */
bool peers_go_on(void);

/* The job that the seeds below belong to. */
extern const invitation scripted_job;

/* What a peer says to greet `rank`: when it is dialled, and when it dials. */
void seed_answer(void);
void seed_claim(int from, int rank, uint32_t lane);
void seed_frame(frame_kind kind, const void *body, size_t bytes);

#endif
