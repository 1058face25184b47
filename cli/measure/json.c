#include "measure/json.h"

#include <stdio.h>

#include "common/fail.h"

#ifdef HAVE_JANSSON
#include <jansson.h>

const bool json_is_built_in = true;

static void put(record *fields, const char *key, json_t *value)
{
    if (!fields)
        json_decref(value);
    else if (json_object_set_new(fields, key, value) != 0)
        fail("cannot write \"%s\" as JSON", key);
}

record *document_create(const char *format, int version)
{
    record *document = json_pack("{sssi}", "format", format, "version", version);
    if (!document)
        fail("out of memory for the JSON document");
    return document;
}

record *document_add_result(record *document)
{
    if (!document)
        return NULL;
    if (!json_object_get(document, "results"))
        put(document, "results", json_array());
    record *result = json_object();
    if (json_array_append_new(json_object_get(document, "results"), result) != 0)
        fail("out of memory for the JSON document");
    return result;
}

void document_print(record *document)
{
    if (!document)
        return;
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7));
    putchar('\n');
    json_decref(document);
}

void record_text(record *fields, const char *key, const char *value)
{
    put(fields, key, value ? json_string(value) : json_null());
}

void record_integer(record *fields, const char *key, int64_t value)
{
    put(fields, key, json_integer(value));
}

void record_number(record *fields, const char *key, double value)
{
    put(fields, key, json_real(value));
}

void record_truth(record *fields, const char *key, bool value)
{
    put(fields, key, json_boolean(value));
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

const bool json_is_built_in = false;

record *document_create(const char *format, int version)
{
    return NULL;
}

record *document_add_result(record *document)
{
    return NULL;
}

void document_print(record *document)
{
}

void record_text(record *fields, const char *key, const char *value)
{
}

void record_integer(record *fields, const char *key, int64_t value)
{
}

void record_number(record *fields, const char *key, double value)
{
}

void record_truth(record *fields, const char *key, bool value)
{
}
#endif
