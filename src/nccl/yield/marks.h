/* Lets a process give up a shared GPU while one of its streams waits for an event.
 *
 * The GPU stays with a process that waits for an event until its time slice ends, 2 ms later, but
 * leaves one that waits for a word in memory at once. So a word, the event's mark, is written just
 * before each record, and a stream waits for that before it waits for the event. The event implies
 * its mark, so this orders nothing that was not ordered. Whatever fails or is full here leaves an
 * event without a mark, which is only slower. */
#ifndef ROUNDEL_NCCL_YIELD_MARKS_H
#define ROUNDEL_NCCL_YIELD_MARKS_H

/* Only where the thread has a CUDA context. Until the first call, no event gets a mark. */
void marks_start(void);

void marks_write(void *event, void *stream);
void marks_await(void *event, void *stream);
void marks_forget(void *event);

#endif
