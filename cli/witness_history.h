/* The part of `rvm witness verify` that checks the links between the runs that it is given. */
#pragma once

#include "attest/history.h"

/* Checks them and says what it found: in `result` as `history`, or else in lines for a person. */
enum finding history_report(struct history *history, cJSON *result);
