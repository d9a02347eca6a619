#include "guard/host.h"

#include <stdlib.h>
#include <unistd.h>

#include "support/buffer.h"

#define TOOLS(...) ((const struct host_tool[]){__VA_ARGS__, {0}})
#define BLOCK "{\"decision\":\"block\",\"reason\":@}"

// clang-format off
static const struct host hosts[] = {
    {
        "claude", "Claude Code",
        TOOLS({"Bash", TOOL_RUNS}, {"Read", TOOL_READS}, {"Grep", TOOL_SEARCHES},
              {"Write", TOOL_WRITES}, {"Edit", TOOL_EDITS}, {"MultiEdit", TOOL_EDITS},
              {"NotebookEdit", TOOL_EDITS}, {"Monitor", TOOL_MAY_RUN}),
        .refusal = "{\"hookSpecificOutput\":{\"hookEventName\":\"PreToolUse\","
                   "\"permissionDecision\":\"deny\",\"permissionDecisionReason\":@}}",
        .refusal_status = HOST_EXIT_REFUSED,
        .program = "claude", .variable = "CLAUDE_CONFIG_DIR", .folder = ".claude",
        .wiring = WIRING_GROUP, .file = "settings.json", .transcripts = "projects",
    },
    {
        /* A hook sees each of its shell tools as Bash. Transcripts have their own names. */
        "codex", "Codex",
        TOOLS({"Bash", TOOL_RUNS}, {"exec_command", TOOL_RUNS}, {"shell", TOOL_RUNS},
              {"shell_command", TOOL_RUNS}, {"view_image", TOOL_READS},
              {"apply_patch", TOOL_PATCHES}),
        .refusal = BLOCK, .refusal_status = HOST_EXIT_REFUSED,
        .program = "codex", .variable = "CODEX_HOME", .folder = ".codex",
        .wiring = WIRING_GROUP, .file = "hooks.json", .transcripts = "sessions",
        .next_step = "Codex skips a hook until you trust it: start codex, and enter /hooks",
    },
    {
        /* It takes silence for a failure. */
        "cursor", "Cursor",
        TOOLS({"Shell", TOOL_RUNS}, {"Read", TOOL_READS}, {"Grep", TOOL_SEARCHES},
              {"Write", TOOL_WRITES}, {"Edit", TOOL_EDITS}, {"StrReplace", TOOL_EDITS},
              {"Delete", TOOL_DELETES}, {"ApplyPatch", TOOL_PATCHES}),
        .marker = "cursor_version", .allow = "{\"permission\":\"allow\"}",
        .refusal = "{\"permission\":\"deny\",\"user_message\":@,\"agent_message\":@}",
        .program = "cursor-agent", .folder = ".cursor",
        .wiring = WIRING_ENTRY, .file = "hooks.json", .transcripts = "projects",
    },
    {
        "opencode", "OpenCode",
        TOOLS({"bash", TOOL_RUNS}, {"read", TOOL_READS}, {"grep", TOOL_SEARCHES},
              {"write", TOOL_WRITES}, {"edit", TOOL_EDITS}, {"multiedit", TOOL_EDITS},
              {"patch", TOOL_PATCHES}, {"apply_patch", TOOL_PATCHES}),
        .refusal = BLOCK, .refusal_status = HOST_EXIT_REFUSED,
        .program = "opencode", .variable = "XDG_CONFIG_HOME", .beneath = "/opencode",
        .folder = ".config/opencode",
        .wiring = WIRING_PLUGIN, .file = "plugins",
    },
    {
        "pi", "Pi",
        TOOLS({"bash", TOOL_RUNS}, {"read", TOOL_READS}, {"grep", TOOL_SEARCHES},
              {"write", TOOL_WRITES}, {"edit", TOOL_EDITS}),
        .refusal = BLOCK, .refusal_status = HOST_EXIT_REFUSED,
        .program = "pi", .variable = "PI_CODING_AGENT_DIR", .folder = ".pi/agent",
        .wiring = WIRING_PLUGIN, .file = "extensions", .transcripts = "sessions",
    },
    {
        "grok", "Grok",
        TOOLS({"run_terminal_command", TOOL_RUNS}, {"read_file", TOOL_READS},
              {"grep", TOOL_SEARCHES}, {"write", TOOL_WRITES}, {"search_replace", TOOL_EDITS}),
        .marker = "toolName",
        .refusal = "{\"decision\":\"deny\",\"reason\":@}", .refusal_status = HOST_EXIT_REFUSED,
        .program = "grok", .variable = "GROK_HOME", .folder = ".grok",
        .wiring = WIRING_GROUP, .file = "hooks/rvm.json",
    },
    {
        "openclaw", "OpenClaw",
        TOOLS({"exec", TOOL_RUNS}, {"read", TOOL_READS}, {"write", TOOL_WRITES},
              {"edit", TOOL_EDITS}, {"apply_patch", TOOL_PATCHES}),
        .refusal = BLOCK, .refusal_status = HOST_EXIT_REFUSED,
        .program = "openclaw", .variable = "OPENCLAW_STATE_DIR", .folder = ".openclaw",
        .wiring = WIRING_PLUGIN, .file = "extensions/rvm", .transcripts = "agents",
        .next_step = "run 'openclaw plugins enable rvm', and restart its gateway",
    },
    {
        "hermes", "Hermes",
        TOOLS({"terminal", TOOL_RUNS}, {"read_file", TOOL_READS}, {"search_files", TOOL_SEARCHES},
              {"write_file", TOOL_WRITES}, {"patch", TOOL_EDITS}),
        .refusal = BLOCK, .refusal_status = HOST_EXIT_REFUSED,
        .program = "hermes", .variable = "HERMES_HOME", .folder = ".hermes",
        .wiring = WIRING_PLUGIN, .file = "plugins/rvm",
        .next_step = "run 'hermes plugins enable rvm'",
    },
};
// clang-format on

const struct host *host_at(size_t index)
{
    return index < COUNT_OF(hosts) ? &hosts[index] : NULL;
}

const struct host *host_named(const char *name, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        AUTO_FREE char *title = string_copy(hosts[i].title);
        for (char *space; (space = strchr(title, ' '));)
            *space = '-';
        if (!strcmp(hosts[i].name, name) || !strcasecmp(title, name))
            return &hosts[i];
        buffer_put_format(&known, "%s%s", i ? ", " : "", hosts[i].name);
    }
    error_set(error, ERROR_USAGE, "'%s' is not a host; they are %s", name, buffer_string(&known));
    return NULL;
}

const struct host_tool *host_tool(const struct host *host, const char *name)
{
    for (const struct host_tool *tool = host->tools; tool->name; tool++) {
        if (!strcasecmp(tool->name, name))
            return tool;
    }
    return NULL;
}

char *host_path(const struct host *host, const char *name, struct error *error)
{
    const char *slash = *name ? "/" : "";
    const char *chosen = host->variable ? getenv(host->variable) : NULL;
    const char *home = getenv("HOME");
    if (chosen && *chosen)
        return string_format("%s%s%s%s", chosen, host->beneath ?: "", slash, name);
    if (home && *home)
        return string_format("%s/%s%s%s", home, host->folder, slash, name);
    error_set(error, ERROR_CONFIG, "cannot tell where %s keeps its settings; set HOME",
              host->title);
    return NULL;
}

bool host_is_present(const struct host *host)
{
    struct error homeless;
    AUTO_FREE char *folder = host_path(host, "", &homeless);
    if (folder && access(folder, F_OK) == 0)
        return true;
    for (struct reader path = reader_of(span_of_string(getenv("PATH") ?: ""));
         !reader_done(&path);) {
        AUTO_FREE char *each = span_to_string(reader_until(&path, ':'));
        AUTO_FREE char *program = string_format("%s/%s", each, host->program);
        if (access(program, X_OK) == 0)
            return true;
    }
    return false;
}
