/* What the file service would ask the gate about a path, found without a guest or a witness. */
#pragma once

#include "broker/broker.h"
#include "policy/request.h"

/*
 * `request` has its action; this fills in the rest, for the absolute guest path `typed` as the
 * folders stand now. Symbolic links are followed as a guest would, and the path that they lead to
 * is kept in `resolved`. Of the options it takes the gate, the folders and the roots.
 */
MUST_CHECK bool files_foresee(const struct broker_options *options, const char *typed,
                              struct request *request, struct buffer *resolved,
                              struct error *error);
