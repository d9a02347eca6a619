#include "support/error.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ELLIPSIS "..."

/*
 * A text is built aside, because an argument may be the text that is being replaced, and on the
 * stack, because a jailed thread may be unable to allocate. There is room to quote two paths.
 */
struct draft {
    char text[2 * PATH_MAX + sizeof(struct error)];
};

static void append_formatted(struct draft *draft, const char *format, va_list arguments)
{
    size_t used = strlen(draft->text);
    vsnprintf(draft->text + used, sizeof draft->text - used, format, arguments);
}

static void append(struct draft *draft, const char *text)
{
    strncat(draft->text, text, sizeof draft->text - strlen(draft->text) - 1);
}

/* A text that is too long loses its middle, since the cause and the next step come last. */
static void set_text(struct error *error, const struct draft *draft)
{
    size_t length = strlen(draft->text);
    int half = (sizeof error->text - sizeof ELLIPSIS) / 2;
    if (length < sizeof error->text)
        memcpy(error->text, draft->text, length + 1);
    else
        snprintf(error->text, sizeof error->text, "%.*s" ELLIPSIS "%.*s", half, draft->text, half,
                 &draft->text[length - (size_t)half]);
}

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    struct draft draft = {""};
    error->kind = kind;
    error->system_code = 0;
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&draft, format, arguments);
    va_end(arguments);
    set_text(error, &draft);
}

void error_set_errno(struct error *error, const char *format, ...)
{
    struct draft draft = {""};
    error->kind = errno == ENOENT ? ERROR_NOT_FOUND : ERROR_IO;
    error->system_code = errno;
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&draft, format, arguments);
    va_end(arguments);
    append(&draft, ": ");
    append(&draft, strerror(error->system_code));
    if (error->system_code == EMFILE)
        append(&draft, "; raise `ulimit -n`");
    set_text(error, &draft);
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct draft draft = {""};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&draft, format, arguments);
    va_end(arguments);
    append(&draft, ": ");
    append(&draft, error->text);
    set_text(error, &draft);
}

void error_advise(struct error *error, const char *format, ...)
{
    if (error->system_code == EMFILE)
        return;
    struct draft draft = {""};
    append(&draft, error->text);
    append(&draft, "; ");
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&draft, format, arguments);
    va_end(arguments);
    set_text(error, &draft);
}
