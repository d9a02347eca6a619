/* One line on a terminal that says how far a long pass over many bytes has come. */
#pragma once

#include "support/base.h"

/* Until this is called, and wherever standard error is no terminal, nothing is shown. */
void progress_enable(void);

struct progress {
    const char *label; /* our own words; NULL if nothing is to be shown */
    uint64_t total;
    uint64_t done;
    int shown; /* the percentage that is on the terminal, or -1 */
};

/* Releasing it clears the line. A pass that is too short to notice shows nothing. */
#define AUTO_PROGRESS AUTO(progress_release)
struct progress progress_start(const char *label, uint64_t total);
void progress_release(struct progress *progress);

void progress_add(struct progress *progress, uint64_t bytes);
