/* Writing HTML. Markup comes only from string literals; all else goes through html_text. */
#pragma once

#include "support/json.h"

/* Any text, inert: no tag, control character or change of direction survives. NULL is a dash. */
void html_text(struct buffer *page, const char *text);

/* A string as it is, and any other value as JSON. */
void html_value(struct buffer *page, const cJSON *value);

/* `opening` and `closing` are literals. */
void html_between(struct buffer *page, const char *opening, const char *text, const char *closing);

/* A term and its value, in a <dl>. Nothing if the value is absent or null. */
void html_fact(struct buffer *page, const char *term, const cJSON *value);
