/* What the file service would ask the gate about a path, found without a guest or a witness. */
#pragma once

#include "broker/files/files.h"
#include "policy/request.h"

/*
 * `request` has its action; this fills in the rest, for the absolute guest path `typed` as the
 * folders stand now. Symbolic links are followed as a guest would, and the path that they lead to
 * is kept in `resolved`. Outside the granted folders there is no capability.
 */
MUST_CHECK bool files_foresee(struct files *files, const char *typed, struct request *request,
                              struct buffer *resolved, struct error *error);
