#include "support/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_formatted(struct error *error, const char *format, va_list arguments)
{
    size_t used = strlen(error->text);
    vsnprintf(error->text + used, sizeof error->text - used, format, arguments);
}

static void append(struct error *error, const char *text)
{
    size_t used = strlen(error->text);
    size_t length = strnlen(text, sizeof error->text - used - 1);
    memcpy(error->text + used, text, length);
    error->text[used + length] = '\0';
}

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    /* Built aside, because an argument may be the text that is being replaced. */
    struct error fresh = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&fresh, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_set_errno(struct error *error, const char *format, ...)
{
    struct error fresh = {
        .kind = errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO,
        .system_code = errno,
    };
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&fresh, format, arguments);
    va_end(arguments);
    append(&fresh, ": ");
    append(&fresh, strerror(fresh.system_code));
    *error = fresh;
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error wider = {.kind = error->kind, .system_code = error->system_code};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&wider, format, arguments);
    va_end(arguments);
    append(&wider, ": ");
    append(&wider, error->text);
    *error = wider;
}

void error_advise(struct error *error, const char *format, ...)
{
    append(error, "; ");
    va_list arguments;
    va_start(arguments, format);
    append_formatted(error, format, arguments);
    va_end(arguments);
}
