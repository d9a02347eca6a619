#include "policy/cedar/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "support/text.h"

void cedar_report(struct cedar_report *report, uint32_t offset, const char *format, ...)
{
    if (report->failed)
        return;
    report->failed = true;

    size_t line = 1;
    size_t column = 1;
    struct reader before = reader_of(span_of(report->source->text.data, offset));
    for (int32_t character; (character = text_take_character(&before)) >= 0;) {
        line += character == '\n';
        column = character == '\n' ? 1 : column + 1;
    }

    char fault[sizeof report->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    error_set(report->error, ERROR_POLICY, "%s:%zu:%zu: %s", report->source->origin, line, column,
              fault);
}
