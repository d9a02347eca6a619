/* `rvm run -t`: the operator's terminal as the entry process's. Without -t each does nothing. */
#pragma once

#include "support/error.h"

struct partition;

/* Only the Linux guest has ptys. */
MUST_CHECK bool console_check_guest(const char *guest, struct error *error);

/* First of all in a launch: see terminal_claim_keys. */
MUST_CHECK bool console_claim(struct partition *partition, struct error *error);

/* Once the channel is open. */
MUST_CHECK bool console_start(struct partition *partition, struct error *error);

/* Once `ending` is set. */
void console_close(struct partition *partition);
