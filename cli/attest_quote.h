#pragma once

#include "support/error.h"

/* rvm attest quote: prints a fresh report on the running partition `who`. */
MUST_CHECK bool attest_quote(const char *who, const char *nonce, bool json, struct error *error);
