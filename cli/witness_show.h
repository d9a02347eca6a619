/* rvm witness show */
#pragma once

#include "support/error.h"

/* Prints the log as it is read, without verifying it. With `json`, as one object. */
MUST_CHECK bool witness_show(const char *folder, bool json, struct error *error);
