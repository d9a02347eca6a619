/* A partition's live capabilities, as the guest and the operator are shown them. */
#pragma once

#include "support/json.h"

/* Appends one entry of the control socket's `list`: its id, what it is, and where it stands. */
void list_put_line(struct buffer *out, const cJSON *entry);
