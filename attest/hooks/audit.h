/* Verifying a hook log, which may be growing meanwhile. */
#pragma once

#include "attest/audit_chain.h"

/* By its first line, unchecked. */
bool hook_audit_applies(const char *folder);

/* As audit_folder, for the log as it stood between two hooks when this was called. */
MUST_CHECK bool hook_audit(const struct audit_walk *walk, struct error *error);
