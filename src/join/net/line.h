/* Small typed frames over a greeted wire, for start-up and for news. Nothing blocks. */
#ifndef ROUNDEL_JOIN_NET_LINE_H
#define ROUNDEL_JOIN_NET_LINE_H

#include <poll.h>
#include <stdint.h>

#include "link/wire.h"

typedef enum frame_kind {
    FRAME_APPLICATION = 1, /* start-up: muster.h */
    FRAME_DIRECTORY,
    FRAME_VERDICT, /* both: a `verdict` */
    FRAME_JOURNAL, /* news: gossip.h */
    FRAME_LEFT,
    FRAME_ROLL_CALL,
    FRAME_COUNT,
    FRAME_STANCE,   /* door.h */
    FRAME_PETITION, /* reception.h */
    FRAME_ADMISSION
} frame_kind;

typedef struct frame {
    frame_kind kind;
    size_t bytes;
    const char *body; /* not aligned; valid until the line's next frame */
} frame;

typedef struct line_buffer {
    char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
} line_buffer;

/* All zeros is a closed line. */
typedef struct line {
    wire *wire;
    bool ended; /* nothing more will come */
    int cause;  /* errno for that; 0 if the other end closed it */
    line_buffer in;
    line_buffer out;
} line;

void line_close(line *l);

/* Queues the frame and sends what it can. A line that is closed or has ended drops it. */
void line_send(line *l, frame_kind kind, const void *body, size_t bytes);

/* Returns whether nothing is left to send. */
bool line_flush(line *l);

/* Returns false if no whole frame is there. */
bool line_receive(line *l, frame *f);

/* An error if the line has ended for want of memory at this end, which is not the peer's doing. */
rdl_status line_trouble(const line *l);

/* Copies the body, if the frame is of that kind and size. */
bool frame_is(const frame *f, frame_kind kind, void *body, size_t bytes);

/* What to wait for. Its `fd` is -1 if the line is closed or has ended. */
struct pollfd line_interest(const line *l);

#endif
