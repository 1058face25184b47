/* libroundel-yield.so, preloaded before the TEST DOUBLE of version 13 of the runtime. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "double.h"

#include <cmocka.h>

enum {
    MORE_THAN_ALL_MARKS = 20000,
    THREADS = 6,
    CHILDREN = 100
};

static char event;

static void assert_wait_is(const char *calls)
{
    double_stream waiter = {0};
    assert_int_equal(cudaStreamWaitEvent(&waiter, &event, 0), 0);
    assert_string_equal(waiter.calls, calls);
}

static double_stream record_on(double_stream stream)
{
    assert_int_equal(cudaEventRecord(&event, &stream), stream.refuses_records ? 400 : 0);
    return stream;
}

static int make_the_first_record(void **state)
{
    (void)state;
    int mode = 0;
    return strcmp(record_on((double_stream){0}).calls, "record13") != 0 ||
           cuThreadExchangeStreamCaptureMode(&mode) != 0 || mode != 0;
}

static void a_wait_awaits_the_word_that_precedes_the_record(void **state)
{
    (void)state;
    double_stream worker = {0};
    double_stream waiter = {0};
    assert_int_equal(cudaEventRecordWithFlags(&event, &worker, 1), 0);
    assert_string_equal(worker.calls, "write flagged record13");
    assert_int_equal(cudaStreamWaitEvent(&waiter, &event, 7), 7);
    assert_string_equal(waiter.calls, "await wait13");
    assert_ptr_equal(waiter.word, worker.word);
    assert_int_equal(waiter.value, worker.value);
    assert_true(*worker.word < worker.value);
    *worker.word = worker.value;
    assert_wait_is("wait13");
}

static void a_wait_is_for_the_latest_record(void **state)
{
    (void)state;
    double_stream first = record_on((double_stream){0});
    double_stream second = record_on((double_stream){0});
    *second.word = second.value;
    assert_wait_is("wait13");
    *first.word = first.value;
}

static void a_record_without_a_mark_ends_the_old_mark(void **state)
{
    (void)state;
    const double_stream hindered[] = {{.capturing = true},
                                      {.is_stale = true},
                                      {.refuses_writes = true},
                                      {.refuses_records = true}};
    for (size_t i = 0; i < sizeof hindered / sizeof *hindered; i++) {
        record_on((double_stream){0});
        assert_wait_is("await wait13");
        double_stream stream = record_on(hindered[i]);
        assert_string_equal(stream.calls, stream.refuses_records ? "write record13" : "record13");
        assert_wait_is("wait13");
    }
}

static void a_graph_captures_no_wait_for_a_word(void **state)
{
    (void)state;
    double_stream waiter = {.capturing = true};
    record_on((double_stream){0});
    assert_int_equal(cudaStreamWaitEvent(&waiter, &event, 0), 0);
    assert_string_equal(waiter.calls, "wait13");
}

static void a_destroyed_event_has_no_mark(void **state)
{
    (void)state;
    static char others[MORE_THAN_ALL_MARKS];
    record_on((double_stream){0});
    for (int i = 0; i < MORE_THAN_ALL_MARKS; i++)
        assert_int_equal(cudaEventDestroy(&others[i]), 0);
    assert_wait_is("await wait13");
    assert_int_equal(cudaEventDestroy(&event), 0);
    assert_wait_is("wait13");
    assert_int_equal(cudaEventDestroy(NULL), 400);
}

static void a_word_takes_no_mark_while_another_is_under_way(void **state)
{
    (void)state;
    double_stream slow = record_on((double_stream){0});
    for (int i = 0; i < MORE_THAN_ALL_MARKS; i++)
        record_on((double_stream){.refuses_writes = true});
    int unmarked = 0;
    for (int i = 0; i < MORE_THAN_ALL_MARKS; i++) {
        double_stream quick = record_on((double_stream){0});
        assert_ptr_not_equal(quick.word, slow.word);
        if (quick.word)
            *quick.word = quick.value;
        else
            unmarked++;
    }
    assert_in_range(unmarked, 1, MORE_THAN_ALL_MARKS / 100);
    assert_true(*slow.word < slow.value);
}

static atomic_bool stop_recording;
static atomic_int backward_writes;

static void *keep_recording(void *own_event)
{
    while (!atomic_load(&stop_recording)) {
        double_stream stream = {0};
        (void)cudaEventRecord(own_event, &stream);
        if (stream.word &&
            __atomic_exchange_n(stream.word, stream.value, __ATOMIC_SEQ_CST) > stream.value)
            atomic_fetch_add(&backward_writes, 1);
    }
    return NULL;
}

static void words_only_grow_and_children_go_on_beside_threads(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    char events[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_recording, &events[i]), 0);
    int status = 0;
    for (int i = 0; i < CHILDREN && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            (void)alarm(20);
            _exit(cudaEventDestroy(&event));
        }
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    atomic_store(&stop_recording, true);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(status, 0);
    assert_int_equal(atomic_load(&backward_writes), 0);
}

/* Each load finds the runtime somewhere else. */
static void a_plug_in_may_take_its_runtime_away(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        void *library = dlopen(EXTENSION_12, RTLD_NOW | RTLD_LOCAL);
        assert_non_null(library);
        assert_int_equal(dlclose(library), 0);
        assert_ptr_not_equal(mmap(NULL, 40 << 10, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                             MAP_FAILED);
    }
}

static void hand_over_in(const char *extension, const char *records, const char *waits)
{
    void *library = dlopen(extension, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    void *symbol = dlsym(library, "hand_over");
    int (*hand_over)(void *, double_stream *, double_stream *) = NULL;
    memcpy((void *)&hand_over, (void *)&symbol, sizeof symbol);
    double_stream worker = {0};
    double_stream waiter = {0};
    assert_int_equal(hand_over(&event, &worker, &waiter), 0);
    assert_string_equal(worker.calls, records);
    assert_string_equal(waiter.calls, waits);
}

static void each_caller_reaches_its_own_runtime(void **state)
{
    (void)state;
    hand_over_in(EXTENSION_12, "write record12", "await wait12");
    assert_int_equal(cudaEventDestroy(&event), 0);
    hand_over_in(EXTENSION_99, "record99", "wait99");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_awaits_the_word_that_precedes_the_record),
        cmocka_unit_test(a_wait_is_for_the_latest_record),
        cmocka_unit_test(a_record_without_a_mark_ends_the_old_mark),
        cmocka_unit_test(a_graph_captures_no_wait_for_a_word),
        cmocka_unit_test(a_destroyed_event_has_no_mark),
        cmocka_unit_test(a_word_takes_no_mark_while_another_is_under_way),
        cmocka_unit_test(a_plug_in_may_take_its_runtime_away),
        cmocka_unit_test(each_caller_reaches_its_own_runtime),
        /* Last, as it may stop at a word that an earlier test has left waiting. */
        cmocka_unit_test(words_only_grow_and_children_go_on_beside_threads),
    };
    return cmocka_run_group_tests(tests, make_the_first_record, NULL);
}
