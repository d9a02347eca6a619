#pragma once

#include "attest/audit.h"

/* rvm witness report: verifies a run, and prints one HTML page of what was found sound. */
enum finding witness_page(const char *folder, const struct audit_options *options);
