/*
 * Comparing JSON values. cJSON_Compare will not do: its time doubles with each level of nested
 * objects, and it takes large integers that differ by one for equal.
 */
#pragma once

#include "support/json.h"

/* The order of members does not count. False if either is NULL. */
bool json_equal(const cJSON *a, const cJSON *b);
