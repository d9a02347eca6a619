#include "cli/cli.h"

#include <stdarg.h>
#include <termios.h>
#include <unistd.h>

#include "support/display.h"
#include "support/text.h"

/* While a guest has the terminal, it is raw, and a newline alone would not go to the margin. */
static bool needs_return(FILE *stream)
{
    struct termios settings;
    return stream == stderr && tcgetattr(STDERR_FILENO, &settings) == 0 &&
           !(settings.c_oflag & OPOST);
}

void cli_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer line = {0};
    text_put_safe(&line, span_of_string(text));
    buffer_put_string(&line, needs_return(stream) ? "\r\n" : "\n");
    fputs(buffer_string(&line), stream);
}

void cli_complain(const struct error *error)
{
    cli_line(stderr, "rvm: %s", error->text);
}

void cli_print_document(struct span text)
{
    AUTO_BUFFER struct buffer shown = {0};
    if (isatty(STDOUT_FILENO)) {
        struct display display = {0};
        display_put(&display, &shown, text);
        display_finish(&display, &shown);
        text = buffer_span(&shown);
    }
    if (text.length > 0)
        fwrite(text.data, 1, text.length, stdout);
}

void cli_print_readable(const cJSON *json)
{
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, json);
    cli_print_document(buffer_span(&text));
}

void cli_print_json(const cJSON *json)
{
    AUTO_BUFFER struct buffer text = {0};
    /* Only a document quoted from elsewhere can hold a fraction. */
    if (!json_put_canonical(&text, json)) {
        cli_print_readable(json);
        return;
    }
    buffer_put_u8(&text, '\n');
    cli_print_document(buffer_span(&text));
}
