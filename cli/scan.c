/* rvm scan: what hooks would have refused in past sessions. */
#include "guard/scan.h"

#include <inttypes.h>

#include "cli/command.h"

static const char help[] =
    "Usage: rvm scan [PATH...] [--host HOST]\n\n"
    "Reads transcripts of past sessions, and lists the calls that a hook would refuse under the\n"
    "policy and allowlist of today. PATH is a transcript, or a folder of *.jsonl. Without one, it\n"
    "reads those of Claude Code, Codex, Cursor, Pi and OpenClaw; for OpenCode, give it a file "
    "from\n"
    "'opencode export'. It runs nothing, writes nothing and sends nothing.\n\n"
    "  --host HOST           only this host's; or the one that wrote each PATH\n";

static bool scan_hosts(struct scan *scan, const struct host *only, struct error *error)
{
    if (only && !only->transcripts)
        return fail(error, ERROR_USAGE, "rvm cannot find the transcripts of %s; name a file",
                    only->title);
    for (size_t i = 0; host_at(i); i++) {
        const struct host *host = host_at(i);
        if (!host->transcripts || (only && host != only))
            continue;
        AUTO_FREE char *path = host_path(host, host->transcripts, error);
        if (!path || (!scan_path(scan, host, path, error) && error->kind != ERROR_NOT_FOUND))
            return false;
    }
    return true;
}

static void say(const struct invocation *invocation, const struct scan *scan)
{
    for (const cJSON *item = scan->refusals->child; item; item = item->next) {
        uint64_t line;
        INVARIANT(json_get_u64(item, "line", &line));
        command_say(invocation, "%s:%" PRIu64 ": %s: %s", json_get_string(item, "file"), line,
                    json_get_string(item, "rule") ?: "refused", json_get_text(item, "why"));
        command_say(invocation, "    %s: %.300s", json_get_string(item, "tool"),
                    json_get_text(item, "call"));
    }
    command_say(invocation,
                "%d of %" PRIu64 " calls, in %" PRIu64 " transcripts, would have been refused.",
                cJSON_GetArraySize(scan->refusals), scan->calls, scan->files);
}

static bool run(struct invocation *invocation, void *host_name, struct error *error)
{
    const char *name = *(const char **)host_name;
    const struct host *host = name ? host_named(name, error) : NULL;
    const struct string_list *paths = &invocation->operands;
    AUTO_SCAN struct scan scan = {0};
    if ((name && !host) || !scan_open(&scan, error) ||
        (paths->count == 0 && !scan_hosts(&scan, host, error)))
        return false;
    for (size_t i = 0; i < paths->count; i++) {
        if (!scan_path(&scan, host, paths->items[i], error))
            return false;
    }
    say(invocation, &scan);
    json_add_u64(invocation->data, "transcripts", scan.files);
    json_add_u64(invocation->data, "calls", scan.calls);
    json_add(invocation->data, "refusals", TAKE(scan.refusals));
    json_release(&invocation->warnings);
    invocation->warnings = TAKE(scan.problems);
    return true;
}

int verb_scan(int argc, char **argv)
{
    const char *host = NULL;
    const struct command command = {
        .help = help,
        .options = {{"host", .value = &host}},
        .max_operands = SIZE_MAX,
        .run = run,
    };
    return command_main(&command, &host, argc, argv);
}
