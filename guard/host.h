/* The agents that run on the host and can call a hook. Another one is a row in host.c. */
#pragma once

#include "support/error.h"

enum tool_use {
    TOOL_RUNS,
    TOOL_MAY_RUN, /* it is not covered unless it is given a command */
    TOOL_READS,
    TOOL_SEARCHES, /* reads, and the path may be left out */
    TOOL_WRITES,
    TOOL_EDITS, /* reads and writes; or patches, if it is given a patch */
    TOOL_DELETES,
    TOOL_PATCHES,
};

struct host_tool {
    const char *name;
    enum tool_use use;
};

enum host_wiring {
    WIRING_GROUP,  /* {matcher, hooks: [{type, command}]} in the settings' hooks.PreToolUse */
    WIRING_ENTRY,  /* {matcher, command, failClosed} in the settings' hooks.preToolUse */
    WIRING_PLUGIN, /* files of our own, from guard/setup/plugins/ */
};

/* What a hook's process exits with, where the host takes that as a refusal. */
#define HOST_EXIT_REFUSED 2

struct host {
    const char *name;
    const char *title;
    const struct host_tool *tools; /* up to one with no name */

    /* Some hosts run Claude Code's hooks too. This member tells their calls from its own. */
    const char *marker;
    const char *allow;   /* what is printed; never anything that skips the host's own prompts */
    const char *refusal; /* the same, with the reason as a JSON string in place of each @ */
    int refusal_status;

    enum host_wiring wiring;
    const char *program;     /* on PATH, if it is installed */
    const char *variable;    /* the environment may name its folder, or one above it */
    const char *beneath;     /* then what follows that */
    const char *folder;      /* otherwise it is here, in the user's home */
    const char *file;        /* in its folder: the settings, or the plugin's folder */
    const char *next_step;   /* what only the user can do after setup, if anything */
    const char *transcripts; /* in its folder, if they are files */
};

/* NULL past the last. */
const struct host *host_at(size_t index);
const struct host *host_named(const char *name, struct error *error);

/* NULL for a tool that hooks do not cover. */
const struct host_tool *host_tool(const struct host *host, const char *name);

/* The path of `name` in its folder; an empty name gives the folder. The caller frees it. */
char *host_path(const struct host *host, const char *name, struct error *error);

/* It has a folder, or its program is on PATH. */
bool host_is_present(const struct host *host);
