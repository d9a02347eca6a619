/* rvm logs ID */
#include <errno.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "cli/command.h"
#include "crypto/base64.h"
#include "partition/record.h"
#include "partition/transcript.h"
#include "support/clock.h"
#include "support/descriptor.h"
#include "support/display.h"
#include "support/file.h"
#include "support/text.h"

/*
 * How soon a follower notices an end that left no trace in the output, or output without inotify.
 */
#define LOOK_AGAIN_MS 250

static const char help[] =
    "Usage: rvm logs ID [-f] [--tail N] [--json]\n\n"
    "Prints what a partition that was started with -d has written, its standard output and error\n"
    "to rvm's own. Only the latest is kept: see --log-size in 'rvm run --help'.\n\n"
    "  -f, --follow   go on until the partition ends\n"
    "  -n, --tail N   begin with the last N lines\n"
    "  --json         print {stream, time, data} a line, with the data in base64\n";

struct settings {
    bool follows;
    const char *tail;
};

struct printer {
    struct transcript_visitor visitor;
    bool json;
    bool began;
    uint64_t lines; /* that have been counted, or are still to be skipped */
    bool in_line;   /* the last that was counted has no end yet */
    struct display displays[TRANSCRIPT_STDERR + 1]; /* by stream */
};

static bool count_lines(struct transcript_visitor *visitor, const struct transcript_chunk *chunk,
                        struct error *error)
{
    (void)error;
    struct printer *printer = CONTAINER_OF(visitor, struct printer, visitor);
    for (size_t i = 0; i < chunk->bytes.length; i++) {
        printer->lines += !printer->in_line;
        printer->in_line = chunk->bytes.data[i] != '\n';
    }
    return true;
}

static void print_json(const struct transcript_chunk *chunk, struct span bytes)
{
    AUTO_FREE char *data = base64_string(bytes, BASE64_PADDED);
    AUTO_JSON cJSON *line = json_new_object();
    json_add_string(line, "stream", chunk->stream == TRANSCRIPT_STDOUT ? "stdout" : "stderr");
    json_add_string(line, "time", clock_timestamp(chunk->time).text);
    json_add_string(line, "data", data);
    cli_print_json(line);
}

static bool print_bytes(struct printer *printer, enum transcript_stream stream, struct span bytes,
                        struct error *error)
{
    if (!isatty((int)stream))
        return file_write_fd((int)stream, "the output", bytes, error);
    AUTO_BUFFER struct buffer shown = {0};
    display_put(&printer->displays[stream], &shown, bytes);
    return file_write_fd((int)stream, "the output", buffer_span(&shown), error);
}

static bool finish_stream(struct printer *printer, enum transcript_stream stream,
                          struct error *error)
{
    AUTO_BUFFER struct buffer shown = {0};
    display_finish(&printer->displays[stream], &shown);
    return file_write_fd((int)stream, "the output", buffer_span(&shown), error);
}

static bool print_chunk(struct transcript_visitor *visitor, const struct transcript_chunk *chunk,
                        struct error *error)
{
    struct printer *printer = CONTAINER_OF(visitor, struct printer, visitor);
    if (TAKE(visitor->missed) && (printer->began || printer->lines == 0))
        cli_line(stderr, "rvm: earlier output has been dropped; --log-size keeps more");
    printer->began = true;
    struct reader rest = reader_of(chunk->bytes);
    while (printer->lines > 0 && !reader_done(&rest))
        printer->lines -= reader_u8(&rest) == '\n';
    if (reader_done(&rest))
        return true;
    if (!printer->json)
        return print_bytes(printer, chunk->stream, rest.rest, error);
    print_json(chunk, rest.rest);
    return fflush(stdout) == 0 || fail_errno(error, "cannot write to standard output");
}

static bool open_output(struct transcript *transcript, const struct record *record,
                        struct error *error)
{
    if (transcript_open(transcript, record->folder, record->id.text, error))
        return true;
    return error->system_code == ENOENT &&
           fail(error, ERROR_NOT_FOUND,
                "the output of %s went to the command that ran it; 'rvm run -d' stores it",
                record->id.text);
}

/* Prints all but what comes before the last `tail` lines. */
static bool print_stored(struct printer *printer, struct transcript *transcript,
                         const struct record *record, uint64_t tail, struct error *error)
{
    AUTO_TRANSCRIPT struct transcript again = TRANSCRIPT_EMPTY;
    struct printer counter = {.visitor.chunk = count_lines};
    if (tail != UINT64_MAX &&
        !(open_output(&again, record, error) && transcript_read(&again, &counter.visitor, error)))
        return false;
    printer->lines = counter.lines - size_min(tail, counter.lines);
    bool printed = transcript_read(transcript, &printer->visitor, error);
    printer->lines = 0;
    return printed;
}

static bool follow(struct printer *printer, struct transcript *transcript,
                   const struct record *record, struct error *error)
{
    AUTO_FD int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(changes, descriptor_path(transcript->folder).text,
                      IN_MODIFY | IN_CLOSE_WRITE);
    for (;;) {
        bool live = record_is_live(record);
        if (!transcript_read(transcript, &printer->visitor, error))
            return false;
        if (!live)
            return true;
        /* With no events asked for, the second tells of a reader that has gone. */
        struct pollfd watched[] = {{changes, POLLIN, 0}, {STDOUT_FILENO, 0, 0}};
        poll(watched, COUNT_OF(watched), LOOK_AGAIN_MS);
        if (watched[1].revents)
            return true;
        uint8_t events[4 * KIB];
        while (read(changes, events, sizeof events) > 0) {
        }
    }
}

static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    uint64_t tail = UINT64_MAX;
    if (settings->tail && strcmp(settings->tail, "all") != 0 &&
        !text_parse_u64(span_of_string(settings->tail), &tail))
        return fail(error, ERROR_USAGE, "--tail: '%s' is not a number of lines", settings->tail);
    AUTO_RECORD struct record record = RECORD_EMPTY;
    AUTO_TRANSCRIPT struct transcript transcript = TRANSCRIPT_EMPTY;
    struct printer printer = {.visitor.chunk = print_chunk, .json = invocation->json};
    return record_find(&record, invocation->operands.items[0], error) &&
           open_output(&transcript, &record, error) &&
           print_stored(&printer, &transcript, &record, tail, error) &&
           (!settings->follows || follow(&printer, &transcript, &record, error)) &&
           finish_stream(&printer, TRANSCRIPT_STDOUT, error) &&
           finish_stream(&printer, TRANSCRIPT_STDERR, error);
}

int verb_logs(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options = {{"follow", .flag = &settings.follows, .letter = 'f'},
                    {"tail", .value = &settings.tail, .letter = 'n'}},
        .min_operands = 1,
        .max_operands = 1,
        .run = run,
    };
    return command_main_plain(&command, &settings, argc, argv);
}
