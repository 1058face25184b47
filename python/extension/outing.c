#include "core.h"

#include <pthread.h>
#include <unistd.h>

static _Thread_local outing *innermost;

/* Found once for each thread, as it takes two system calls. Whoever forks is the child's first. */
static _Thread_local enum {
    UNKNOWN,
    MAIN,
    OTHER
} this_thread;

static void become_main(void)
{
    this_thread = MAIN;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, become_main);
}

bool outing_hears_signals(void)
{
    if (this_thread == UNKNOWN)
        this_thread = gettid() == getpid() ? MAIN : OTHER;
    return this_thread == MAIN;
}

static void abort_if_comm(PyObject *party)
{
    if (PyObject_TypeCheck(party, comm_type))
        (void)rdl_comm_abort(((comm_object *)party)->handle);
}

static void abort_parties(PyObject *parties)
{
    if (!PyList_Check(parties)) {
        abort_if_comm(parties);
        return;
    }
    for (Py_ssize_t i = 0; i < PyList_Size(parties); i++)
        abort_if_comm(PyList_GetItem(parties, i));
}

/* A call cannot be taken back once peers have seen part of it, so only an abort can end it.
 * The exception stays with the thread until outing_end(). */
static void run_signal_handlers(void *context)
{
    outing *o = context;
    if (o->interrupted || !outing_hears_signals())
        return;
    PyEval_RestoreThread(o->thread);
    rdl_set_wait_hook(NULL, NULL); /* a handler may call the library through ctypes */
    o->interrupted = PyErr_CheckSignals() < 0;
    if (o->interrupted && o->parties)
        abort_parties(o->parties);
    rdl_set_wait_hook(run_signal_handlers, o);
    o->thread = PyEval_SaveThread();
}

void outing_begin(outing *o, PyObject *parties)
{
    *o = (outing){.parties = parties, .outer = innermost};
    innermost = o;
    rdl_set_wait_hook(run_signal_handlers, o);
    o->thread = PyEval_SaveThread();
}

bool outing_end(outing *o, rdl_status status)
{
    rdl_set_wait_hook(NULL, NULL);
    PyEval_RestoreThread(o->thread);
    innermost = o->outer;
    if (o->interrupted)
        return false;
    if (status == RDL_OK)
        return true;
    Py_XDECREF(call_package("roundel._errors", "fail", "(iyO)", (int)status, rdl_last_error(),
                            o->parties ? o->parties : Py_None));
    return false;
}

bool outing_is_open(void)
{
    return innermost != NULL;
}
