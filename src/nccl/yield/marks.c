#include "marks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    MARK_BITS = 12,
    MARKS = 1 << MARK_BITS,
    LARGEST_PAGE = 64 << 10
};

/* From cuda.h. */
enum {
    CAPTURE_MODE_RELAXED = 2,
    REGISTER_PORTABLE_AND_MAPPED = 3
};

/* Without flags, a wait lasts until the word, as a counter that wraps, has reached the value. */
typedef int (*word_operation)(void *stream, uint64_t address, uint32_t value, unsigned flags);

static struct {
    int (*exchange_capture_mode)(int *mode);
    int (*is_capturing)(void *stream, int *status);
    int (*pin)(void *memory, size_t bytes, unsigned flags);
    int (*find_pinned)(uint64_t *address, void *memory, unsigned flags);
    word_operation write;
    word_operation wait;
} driver;

/* Mark n is the value n in word n % MARKS. The words are ours and not the driver's, so they outlive
 * a reset of the device. */
static _Alignas(LARGEST_PAGE) _Atomic uint32_t words[LARGEST_PAGE / sizeof(uint32_t)];
static atomic_bool pinned;

/* What each word will hold once its stream gets there. Until then it takes no other mark, since
 * the two writes could land in either order. */
static _Atomic uint32_t promised[MARKS];
static _Atomic uint32_t latest_mark;

typedef struct marked_event {
    void *event;
    uint32_t mark;
} marked_event;

/* By hash, so that an event can displace another. The lock is never held in the driver, which
 * blocks while a stream's queue is full. */
static marked_event marked[MARKS];
static pthread_mutex_t marked_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_marked(void)
{
    (void)pthread_mutex_lock(&marked_lock);
}

static void unlock_marked(void)
{
    (void)pthread_mutex_unlock(&marked_lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(lock_marked, unlock_marked, unlock_marked);
}

static marked_event *place_of(void *event)
{
    return &marked[(uintptr_t)event * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MARK_BITS)];
}

static bool find(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, (void *)&symbol, sizeof symbol);
    return symbol != NULL;
}

static bool open_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return library &&
           find(library, "cuThreadExchangeStreamCaptureMode",
                (void *)&driver.exchange_capture_mode) &&
           find(library, "cuStreamIsCapturing", (void *)&driver.is_capturing) &&
           find(library, "cuMemHostRegister_v2", (void *)&driver.pin) &&
           find(library, "cuMemHostGetDevicePointer_v2", (void *)&driver.find_pinned) &&
           find(library, "cuStreamWriteValue32_v2", (void *)&driver.write) &&
           find(library, "cuStreamWaitValue32_v2", (void *)&driver.wait);
}

/* In any other mode, pinning would spoil a graph that some thread is capturing. */
static void pin_words(void)
{
    int mode = CAPTURE_MODE_RELAXED;
    if (!open_driver() || driver.exchange_capture_mode(&mode) != 0)
        return;
    atomic_store(&pinned,
                 driver.pin((void *)words, sizeof words, REGISTER_PORTABLE_AND_MAPPED) == 0);
    (void)driver.exchange_capture_mode(&mode);
}

void marks_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, pin_words);
}

/* The address is asked for each time: it may differ between GPUs, and a reset takes it away. */
static bool enqueue(word_operation operation, void *stream, uint32_t mark)
{
    uint64_t first = 0;
    return driver.find_pinned(&first, (void *)words, 0) == 0 &&
           operation(stream, first + mark % MARKS * sizeof words[0], mark, 0) == 0;
}

/* A graph would repeat an old mark at each replay. */
static bool runs_at_once(void *stream)
{
    int capturing = 0;
    return driver.is_capturing(stream, &capturing) == 0 && !capturing;
}

static bool enqueue_mark(void *stream, uint32_t mark)
{
    uint32_t landed = atomic_load(&words[mark % MARKS]);
    bool overtaken = (int32_t)(mark - landed) <= 0; /* while this thread was off its core */
    if (overtaken || !atomic_compare_exchange_strong(&promised[mark % MARKS], &landed, mark))
        return false;
    if (enqueue(driver.write, stream, mark))
        return true;
    atomic_store(&words[mark % MARKS], mark);
    return false;
}

void marks_write(void *event, void *stream)
{
    marks_forget(event);
    if (!atomic_load(&pinned) || !runs_at_once(stream))
        return;
    uint32_t mark = atomic_fetch_add(&latest_mark, 1) + 1;
    if (!enqueue_mark(stream, mark))
        return;
    lock_marked();
    *place_of(event) = (marked_event){event, mark};
    unlock_marked();
}

static bool is_under_way(uint32_t mark)
{
    return atomic_load(&promised[mark % MARKS]) == mark &&
           atomic_load(&words[mark % MARKS]) != mark;
}

void marks_await(void *event, void *stream)
{
    lock_marked();
    marked_event found = *place_of(event);
    unlock_marked();
    if (event && found.event == event && is_under_way(found.mark) && runs_at_once(stream))
        (void)enqueue(driver.wait, stream, found.mark);
}

void marks_forget(void *event)
{
    lock_marked();
    if (place_of(event)->event == event)
        place_of(event)->event = NULL;
    unlock_marked();
}
