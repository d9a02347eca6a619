/* Freezing and waking: see guest/abi/freeze.h. */
#pragma once

#include "guest/linux/run/session.h"

/* For FRAME_QUIESCE. Returns once the agent runs again, in this machine or in a copy of it. */
void freeze(struct session *entry, struct reader *fields);
