/* Included by every unit test: cmocka, and a few conveniences. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

/* cmocka has a `fail` of its own, which fail_msg needs. Tests return no errors, so it wins. */
#undef fail
#include <cmocka.h>

/* Fails the test with the error's text unless `call` succeeds. */
#define assert_ok(call, error) harness_assert_ok((call), (error), __FILE__, __LINE__)
#define assert_contains(text, part) harness_assert_contains((text), (part), __FILE__, __LINE__)

void harness_assert_ok(bool ok, const struct error *error, const char *file, int line);
void harness_assert_contains(const char *text, const char *part, const char *file, int line);

/*
 * Paths, which last until the program ends. harness_data skips the test where the public test
 * files are absent. harness_scratch gives a new empty folder, which is removed at the end.
 */
const char *harness_path(const char *format, ...) PRINTF_LIKE(1, 2);
const char *harness_data(const char *name);
const char *harness_scratch(void);
/* Frees `first` and every path made since, for a program that makes them without end. */
void harness_forget_paths(const char *first);

void harness_write(const char *path, const char *text);

/* A seeded generator for property tests. */
uint64_t harness_random(uint64_t *seed);
