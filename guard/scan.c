#include "guard/scan.h"

#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "guard/hooks/tool_call.h"
#include "support/text.h"

#define MAX_RECORD (256 * MIB)
#define BLOCK_SIZE (64 * KIB)

struct transcript {
    struct scan *scan;
    const struct host *host;
    const char *path;
    uint64_t line;
    const char *time; /* of the record in hand */
    char *folder;     /* the last that a record gave */
};

void scan_release(struct scan *scan)
{
    guard_release(&scan->guard);
    allowlist_release(&scan->allowlist);
    json_release(&scan->refusals);
    json_release(&scan->problems);
}

bool scan_open(struct scan *scan, struct error *error)
{
    scan->refusals = json_new_array();
    scan->problems = json_new_array();
    return guard_open(&scan->guard, error) && allowlist_load(&scan->allowlist, error);
}

static cJSON *add_refusal(struct transcript *transcript, const struct tool_call *call,
                          const char *rule, const char *why)
{
    cJSON *item = json_add_object(transcript->scan->refusals, NULL);
    json_add_string(item, "file", transcript->path);
    json_add_u64(item, "line", transcript->line);
    json_add_string(item, "time", transcript->time);
    json_add_string(item, "host", transcript->host ? transcript->host->name : NULL);
    json_add_string(item, "tool", call->tool->name);
    json_add_string(item, "folder", call->folder);
    json_add_string(item, "rule", rule);
    json_add_string(item, "why", why);
    return item;
}

static void judge(struct transcript *transcript, struct tool_call *call)
{
    struct scan *scan = transcript->scan;
    for (size_t i = 0; i < call->count; i++) {
        AUTO_GUARD_ANSWER struct guard_answer answer = {0};
        allowlist_apply(&scan->allowlist, &call->parts[i]);
        guard_judge(&scan->guard, &call->parts[i], &answer);
        if (answer.decision.verdict == VERDICT_ALLOW)
            continue;
        AUTO_FREE char *text = span_to_string(call->parts[i].text);
        cJSON *item = add_refusal(transcript, call, answer.decision.rule, answer.why);
        json_add_string(item, "call", text);
        json_add_string(item, "safer", answer.safer);
        return;
    }
}

static const struct host *host_with(const struct transcript *transcript, const char *tool)
{
    for (size_t i = 0; !transcript->host && host_at(i); i++) {
        if (host_tool(host_at(i), tool))
            return host_at(i);
    }
    return transcript->host;
}

/* Codex keeps the arguments as a string of JSON, and a patch as a plain string. */
static void take_call(struct transcript *transcript, const char *tool, const cJSON *input)
{
    const struct host *host = host_with(transcript, tool);
    if (!host)
        return;
    struct error error;
    AUTO_JSON cJSON *decoded =
        cJSON_IsString(input) ? json_parse(span_of_string(input->valuestring), &error) : NULL;
    AUTO_TOOL_CALL struct tool_call call = {0};
    bool is_read = tool_call_read(&call, host, tool, decoded ?: input, transcript->folder, &error);
    if (!call.tool)
        return;
    transcript->scan->calls++;
    if (is_read)
        judge(transcript, &call);
    else
        add_refusal(transcript, &call, "hook.unjudged", error.text);
}

/* The forms of a call: Claude Code's and Cursor's, Codex's two, Pi's, and OpenCode's export. */
static bool take_if_call(struct transcript *transcript, const cJSON *object)
{
    static const struct {
        const char *type;
        const char *name;
        const char *input;
        const char *within;
    } forms[] = {
        {"tool_use", "name", .input = "input"},
        {"function_call", "name", .input = "arguments"},
        {"custom_tool_call", "name", .input = "input"},
        {"toolCall", "name", .input = "arguments"},
        {"tool", "tool", .input = "input", .within = "state"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *tool = json_get_string(object, forms[i].name);
        if (!tool || !json_string_is(object, "type", forms[i].type))
            continue;
        const cJSON *holder = forms[i].within ? json_get(object, forms[i].within) : object;
        take_call(transcript, tool, json_get(holder, forms[i].input));
        return true;
    }
    return false;
}

static void visit(struct transcript *transcript, const cJSON *value)
{
    const char *folder = json_get_string(value, "cwd");
    if (folder && *folder == '/') {
        free(transcript->folder);
        transcript->folder = string_copy(folder);
    }
    if (take_if_call(transcript, value))
        return;
    for (const cJSON *child = value->child; child; child = child->next)
        visit(transcript, child);
}

static bool take_record(struct transcript *transcript, cJSON *parsed)
{
    AUTO_JSON cJSON *record = parsed;
    if (!record)
        return false;
    transcript->time = json_get_string(record, "timestamp");
    visit(transcript, record);
    return true;
}

/* A document that spans lines, or is not in UTF-8, is no JSONL. */
static bool take_whole(struct transcript *transcript)
{
    struct error unused;
    return take_record(transcript, json_read_file(transcript->path, MAX_RECORD, &unused));
}

struct lines {
    FILE *file;
    uint8_t block[BLOCK_SIZE];
    struct reader unread; /* of the block */
};

/* False at the file's end. A line that is too long is cut one byte past MAX_RECORD. */
static bool next_line(struct lines *lines, struct buffer *line)
{
    buffer_truncate(line, 0);
    for (;;) {
        if (reader_done(&lines->unread)) {
            size_t count = fread(lines->block, 1, sizeof lines->block, lines->file);
            if (count == 0)
                return line->length > 0;
            lines->unread = reader_of(span_of(lines->block, count));
        }
        size_t available = lines->unread.rest.length;
        struct span piece = reader_until(&lines->unread, '\n');
        buffer_put(line,
                   span_of(piece.data, size_min(piece.length, MAX_RECORD + 1 - line->length)));
        if (piece.length < available)
            return true;
    }
}

static void read_lines(struct transcript *transcript, FILE *file)
{
    struct lines lines = {.file = file};
    AUTO_BUFFER struct buffer text = {0};
    uint64_t unread = 0;
    uint64_t first_unread = 0;
    struct error error;
    while (next_line(&lines, &text)) {
        transcript->line++;
        if (text.length > MAX_RECORD) {
            json_add_format(transcript->scan->problems, NULL,
                            "%s: line %" PRIu64 " is longer than %zu MiB and was not judged",
                            transcript->path, transcript->line, MAX_RECORD / MIB);
            continue;
        }
        struct reader line = reader_of(text_trim(buffer_span(&text)));
        reader_accept(&line, TEXT_BYTE_ORDER_MARK);
        if (line.rest.length == 0 || take_record(transcript, json_parse(line.rest, &error)))
            continue;
        if (transcript->line == 1 && take_whole(transcript))
            return;
        first_unread = first_unread ?: transcript->line;
        unread++;
    }
    if (unread > 0 || ferror(file))
        json_add_format(transcript->scan->problems, NULL,
                        "%s: %" PRIu64 " lines, from line %" PRIu64
                        " on, are not JSON in UTF-8 and were not judged",
                        transcript->path, unread, first_unread);
}

static bool scan_file(struct scan *scan, const struct host *host, const char *path,
                      struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(error, "cannot open %s", path);
    struct transcript transcript = {scan, host, path, .folder = string_copy("/")};
    scan->files++;
    read_lines(&transcript, file);
    free(transcript.folder);
    fclose(file);
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool scan_path(struct scan *scan, const struct host *host, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return scan_file(scan, host, path, error);
    AUTO_FREE char *root = string_copy(path);
    FTS *tree =
        fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return fail_errno(error, "cannot list %s", path);
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        const char *extension = strrchr(entry->fts_name, '.') ?: "";
        struct error unread;
        if (entry->fts_info == FTS_DNR)
            json_add_format(scan->problems, NULL, "cannot list %s", entry->fts_path);
        else if (entry->fts_info == FTS_F && strstr(entry->fts_name, ".jsonl."))
            json_add_format(scan->problems, NULL, "%s was not read; if it is compressed, unpack it",
                            entry->fts_path);
        else if (entry->fts_info == FTS_F && !strcmp(extension, ".jsonl") &&
                 !scan_file(scan, host, entry->fts_path, &unread))
            json_add_string(scan->problems, NULL, unread.text);
    }
    fts_close(tree);
    return true;
}
