#include "guard/hooks/tool_call.h"

#include <stdlib.h>
#include <unistd.h>

#include "support/quote.h"
#include "support/text.h"

/* What the hosts call each argument. All that a call has are judged, whichever the host uses. */
static const char *const command_names[] = {"command", "cmd", NULL};
static const char *const path_names[] = {"file_path",     "filePath",    "path",
                                         "notebook_path", "target_file", NULL};
static const char *const patch_names[] = {"command", "patchText", "patch", "input", NULL};
static const char *const folder_names[] = {"workdir", "working_directory", "cwd", NULL};

void tool_call_release(struct tool_call *call)
{
    free(call->parts);
    arena_release(&call->arena);
}

static const char *first_string(const cJSON *object, const char *const *names)
{
    for (; *names; names++) {
        const char *value = json_get_string(object, *names);
        if (value && *value)
            return value;
    }
    return NULL;
}

static const char *keep(struct tool_call *call, char *string)
{
    AUTO_FREE char *owned = string;
    return arena_string(&call->arena, span_of_string(owned));
}

static void enter(struct tool_call *call, const char *folder)
{
    if (folder && *folder == '/')
        call->folder = folder;
    else if (folder && *folder == '~' && (!folder[1] || folder[1] == '/') && getenv("HOME"))
        call->folder = keep(call, string_format("%s%s", getenv("HOME"), &folder[1]));
    else if (folder && *folder)
        call->folder = keep(call, string_format("%s/%s", call->folder, folder));
}

static void add(struct tool_call *call, enum call_kind kind, struct span text)
{
    call->parts = memory_grow(call->parts, call->count, sizeof *call->parts);
    call->parts[call->count++] = (struct guard_call){
        .kind = kind, .text = text, .folder = call->folder, .agent = call->host->name};
}

static bool add_command(struct tool_call *call, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        add(call, CALL_COMMAND, span_of_string(value->valuestring));
        return true;
    }
    AUTO_BUFFER struct buffer line = {0};
    for (const cJSON *word = cJSON_IsArray(value) ? value->child : NULL; word; word = word->next) {
        if (!cJSON_IsString(word))
            return false;
        buffer_put_string(&line, line.length ? " " : "");
        quote_for_shell(&line, span_of_string(word->valuestring));
    }
    add(call, CALL_COMMAND, arena_copy(&call->arena, buffer_span(&line)));
    return line.length > 0;
}

static void add_file(struct tool_call *call, enum tool_use use, struct span path)
{
    if (use == TOOL_READS || use == TOOL_SEARCHES || use == TOOL_EDITS)
        add(call, CALL_READ, path);
    if (use == TOOL_WRITES || use == TOOL_EDITS)
        add(call, CALL_WRITE, path);
    if (use == TOOL_DELETES)
        add(call, CALL_DELETE, path);
}

static bool add_path(struct tool_call *call, const cJSON *value)
{
    if (!cJSON_IsString(value))
        return false;
    const char *path = value->valuestring;
    if (*path)
        add_file(call, call->tool->use, span_of_string(path));
    /* Pi and OpenClaw drop the @ with which a user mentions a file. */
    if (*path == '@' && path[1])
        add_file(call, call->tool->use, span_of_string(&path[1]));
    return true;
}

/* Codex's patch format, which the others have taken over. They trim a line before they read it. */
static bool add_patch(struct tool_call *call, const cJSON *value)
{
    static const struct {
        const char *opening;
        enum tool_use use;
    } headers[] = {{"Add File:", TOOL_WRITES},
                   {"Update File:", TOOL_EDITS},
                   {"Delete File:", TOOL_DELETES},
                   {"Move to:", TOOL_WRITES}};
    if (!cJSON_IsString(value))
        return false;
    struct span updated = {0};
    for (struct reader lines = reader_of(span_of_string(value->valuestring));
         !reader_done(&lines) && call->count <= TOOL_CALL_MAX_PARTS;) {
        struct reader line = reader_of(text_trim(reader_until(&lines, '\n')));
        if (!reader_accept(&line, "***"))
            continue;
        line = reader_of(text_trim(line.rest));
        if (span_starts_with(line.rest, "Move File:"))
            return false;
        if (span_starts_with(line.rest, "Move to:") && updated.length)
            add_file(call, TOOL_DELETES, updated);
        for (size_t i = 0; i < COUNT_OF(headers); i++) {
            if (!reader_accept(&line, headers[i].opening))
                continue;
            updated = text_trim(line.rest);
            add_file(call, headers[i].use, updated);
            break;
        }
    }
    return true;
}

/* Codex applies a patch that its shell tool is given as apply_patch <<EOF. */
static bool add_inline_patch(struct tool_call *call, const cJSON *command)
{
    for (const cJSON *word = command->child; word; word = word->next) {
        if (!add_inline_patch(call, word))
            return false;
    }
    const char *text = cJSON_GetStringValue(command) ?: "";
    return !strstr(text, "apply_patch") || !strstr(text, "*** Begin Patch") ||
           add_patch(call, command);
}

static bool add_each(struct tool_call *call, const char *const *names,
                     bool (*add_one)(struct tool_call *, const cJSON *), struct error *error)
{
    for (; *names; names++) {
        const cJSON *value = json_get(call->input, *names);
        if (value && !cJSON_IsNull(value) && !add_one(call, value))
            return fail(error, ERROR_CONFIG, "the \"%s\" of %s is not in a form that rvm knows",
                        *names, call->tool->name);
    }
    return true;
}

static bool add_all(struct tool_call *call, struct error *error)
{
    switch (call->tool->use) {
    case TOOL_RUNS:
    case TOOL_MAY_RUN:
        return add_each(call, command_names, add_command, error) &&
               add_each(call, command_names, add_inline_patch, error);
    case TOOL_PATCHES:
        return (cJSON_IsString(call->input) && add_patch(call, call->input)) ||
               add_each(call, patch_names, add_patch, error);
    default:
        return add_each(call, path_names, add_path, error) &&
               (call->tool->use != TOOL_EDITS || add_each(call, patch_names, add_patch, error));
    }
}

bool tool_call_read(struct tool_call *call, const struct host *host, const char *tool,
                    const cJSON *input, const char *folder, struct error *error)
{
    call->host = host;
    call->tool = host_tool(host, tool);
    call->input = input;
    if (call->tool && call->tool->use == TOOL_MAY_RUN && !json_get(input, "command"))
        call->tool = NULL;
    if (!call->tool)
        return true;
    if (!folder || *folder != '/') {
        char *here = getcwd(NULL, 0);
        if (!here)
            return fail_errno(error, "cannot tell which folder the agent works in");
        call->folder = keep(call, here);
    }
    enter(call, folder);
    enter(call, first_string(input, folder_names));
    if (!add_all(call, error))
        return false;
    if (call->count == 0 && call->tool->use == TOOL_SEARCHES && cJSON_IsObject(input))
        add(call, CALL_READ, span_of_string(call->folder));
    if (call->count > TOOL_CALL_MAX_PARTS)
        return fail(error, ERROR_CONFIG, "the patch names more than %d files; split it",
                    TOOL_CALL_MAX_PARTS);
    return call->count > 0 ||
           fail(error, ERROR_CONFIG, "the call of %s gives no %s", call->tool->name,
                call->tool->use == TOOL_RUNS ? "command" : "file");
}

/* Cursor's older events have one tool each, and its arguments at the top. */
static const char *tool_of_event(const cJSON *event)
{
    if (json_string_is(event, "hook_event_name", "beforeReadFile"))
        return "Read";
    return json_get(event, "command") ? "Shell" : NULL;
}

bool tool_call_read_event(struct tool_call *call, const struct host *host, const cJSON *event,
                          struct error *error)
{
    const char *tool = first_string(event, (const char *const[]){"tool_name", "toolName", NULL});
    const cJSON *input = json_get(event, "tool_input") ?: json_get(event, "toolInput");
    const char *folder =
        first_string(event, (const char *const[]){"cwd", "workspaceRoot", NULL})
            ?: cJSON_GetStringValue(cJSON_GetArrayItem(json_get(event, "workspace_roots"), 0));
    if (!tool && tool_of_event(event) && host_tool(host, tool_of_event(event))) {
        tool = tool_of_event(event);
        input = event;
    }
    if (!tool)
        return fail(error, ERROR_CONFIG, "the hook's input names no tool");
    if (host_tool(host, tool) && cJSON_IsTrue(json_get(event, "toolInputTruncated")))
        return fail(error, ERROR_CONFIG, "%s passed on only a part of the call; make it smaller",
                    host->title);
    return tool_call_read(call, host, tool, input, folder, error);
}
