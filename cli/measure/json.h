/* The benchmarks' JSON document: flat fields, and one list of flat "results". */
#ifndef ROUNDEL_CLI_JSON_H
#define ROUNDEL_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Without jansson, no document can be made. */
extern const bool json_is_built_in;

/* Every function takes NULL, and then does nothing. */
typedef struct json_t record;

record *document_create(const char *format, int version);
record *document_add_result(record *document);

/* Prints the document and frees it. */
void document_print(record *document);

/* A record that is in no document. Writing puts it on one line, and frees it. */
record *record_create(void);
record *record_add_fields(record *fields, const char *key);
void record_write(record *fields, FILE *file);

/* A NULL `value` is JSON's null. */
void record_text(record *fields, const char *key, const char *value);
void record_integer(record *fields, const char *key, int64_t value);
void record_number(record *fields, const char *key, double value);
void record_truth(record *fields, const char *key, bool value);

#endif
