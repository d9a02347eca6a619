#include "cli/supervisor.h"

#include <unistd.h>

#include "cli/cli.h"
#include "crypto/base64.h"
#include "partition/detach.h"
#include "partition/partition.h"

static void say(const char *line)
{
    cli_line(stderr, "rvm: %s", line);
}

static void add_stream(cJSON *result, const char *name, const struct stream_summary *stream)
{
    AUTO_FREE char *text = base64_string(stream->captured, BASE64_PADDED);
    json_add_string(result, name, text);
}

static cJSON *describe_result(const struct partition *partition)
{
    cJSON *result = partition_describe(partition);
    json_add_string(result, "status", partition->ending.status);
    json_add_integer(result, "exit_code", partition->ending.exit_code);
    json_add_bool(result, "truncated",
                  partition->streams.output.truncated || partition->streams.errors.truncated);
    return result;
}

static bool print_result(const struct partition *partition, struct error *error)
{
    AUTO_JSON cJSON *result = describe_result(partition);
    add_stream(result, "stdout", &partition->streams.output);
    add_stream(result, "stderr", &partition->streams.errors);
    cli_print_json(result);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, "cannot write the result to standard output");
}

/* A reader may take its time, unless the operator has asked for an end. */
static uint64_t reader_deadline(const struct partition *partition)
{
    if (partition->stop_signal)
        return partition->stop_time;
    return partition->timeout.deadline ? partition->timeout.deadline : FEED_NO_DEADLINE;
}

static bool finish_events(struct partition *partition, struct error *error)
{
    struct feed *feed = &partition->feed;
    if (feed->count == 0) {
        AUTO_JSON cJSON *start = partition_describe(partition);
        feed_add(feed, "start", start);
    }
    AUTO_JSON cJSON *result = describe_result(partition);
    feed_add(feed, "final", result);
    return feed_drain(feed, reader_deadline(partition), error);
}

/* The result is the exit status. */
static int report(struct partition *partition, bool json, bool events)
{
    struct error error;
    if (json ? print_result(partition, &error) : !events || finish_events(partition, &error))
        return partition->ending.exit_code;
    cli_complain(&error);
    /* The agent's own status must not pass for a result that nobody got. */
    return strcmp(partition->ending.status, "exited") ? partition->ending.exit_code
                                                      : EXIT_RVM_FAILED;
}

int supervisor_refuse(const struct error *error, bool json, bool events)
{
    cli_complain(error);
    struct partition unborn = {.ending = {"refused", "usage", EXIT_RVM_FAILED, ""}};
    feed_open(&unborn.feed, STDOUT_FILENO);
    int status = report(&unborn, json, events);
    feed_release(&unborn.feed);
    return status;
}

static int supervise(const struct run_options *options)
{
    AUTO_PARTITION struct partition partition;
    partition_run(&partition, options, say);
    return report(&partition, options->json, options->events);
}

static int announce(struct detachment *detachment, bool json)
{
    int status;
    AUTO_JSON cJSON *about = detach_await(detachment, &status);
    if (about && json) {
        json_add_string(about, "status", partition_state_name(PARTITION_RUNNING));
        cli_print_json(about);
    } else if (about) {
        puts(json_get_string(about, "partition"));
    }
    return status;
}

int supervisor_main(struct run_options *options)
{
    if (!options->detach)
        return supervise(options);
    struct detachment detachment;
    struct error error;
    if (options->events)
        error_set(&error, ERROR_USAGE, "--events needs a reader, and -d leaves none; give one");
    if (options->events || !detach_fork(&detachment, &error))
        return supervisor_refuse(&error, options->json, options->events);
    if (detachment.child)
        return announce(&detachment, options->json);
    options->launcher = detachment.pipe;
    return supervise(options);
}
