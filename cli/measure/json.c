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

record *record_create(void)
{
    record *fields = json_object();
    if (!fields)
        fail("out of memory for JSON");
    return fields;
}

record *record_add_fields(record *fields, const char *key)
{
    put(fields, key, record_create());
    return json_object_get(fields, key);
}

void record_write(record *fields, FILE *file)
{
    json_dumpf(fields, file, JSON_COMPACT);
    json_decref(fields);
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

record *record_create(void)
{
    return NULL;
}

record *record_add_fields(record *fields, const char *key)
{
    return NULL;
}

void record_write(record *fields, FILE *file)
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
