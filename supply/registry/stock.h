/*
 * The log and the objects that `rvforge publish` writes. rvm reads them, and never changes them.
 * Nobody signs that log, so it is only as good as this host's memory of it.
 */
#pragma once

#include "supply/registry/catalog.h"

MUST_CHECK bool stock_read(struct catalog *catalog, struct error *error);
