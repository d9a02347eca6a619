/* Lines that quote a publisher or an agent, for an operator who decides by them. */
#pragma once

#include "cli/command.h"
#include "policy/permission.h"

/*
 * As command_say. But a terminal would start the rest of a long line at its margin, where padded
 * text could pass for a line of ours, so there we break the line ourselves, and mark the rest.
 */
void screen_say(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, as cli_line. */
void screen_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2, 3);

/* {class, scope, rationale, enforced, overBroad, flag}, for the caller to release. */
cJSON *screen_describe_permission(const struct permissions *all, const struct permission *one);

/* Says what such an object holds, after a `mark` of one character. */
void screen_say_permission(const struct invocation *invocation, char mark, const cJSON *permission);

/* The permission screen, and `permissions` in the result. */
void screen_show_permissions(struct invocation *invocation, const struct manifest *manifest);
