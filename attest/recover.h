/* Closing the log of a run whose supervisor has died. */
#pragma once

#include "support/json.h"

/*
 * Checks the whole of the log in `folder` against this host's keys, and then signs only what it
 * lacks: an exit receipt with the status WITNESS_INTERRUPTED, and the checkpoint. A torn last line
 * is cut off, and the exit receipt gives its size and digest. Any number of processes may do this
 * at once, or again.
 *
 * Returns the payload of the log's exit receipt, which the caller releases. A log that fails the
 * check, or is not `partition`'s, is an error and is left as it is. So is one with no receipt, of a
 * run that never began: then the system_code is ENODATA.
 */
cJSON *recover_log(const char *folder, const char *partition, struct error *error);
