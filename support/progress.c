#include "support/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define WORTH_SHOWING (64 * MIB)
#define WHOLE 100
#define CLEAR_LINE "\r\033[K"

static bool enabled;

void progress_enable(void)
{
    enabled = isatty(STDERR_FILENO);
}

struct progress progress_start(const char *label, uint64_t total)
{
    return (struct progress){
        .label = enabled && total >= WORTH_SHOWING ? label : NULL, .total = total, .shown = -1};
}

void progress_release(struct progress *progress)
{
    if (progress->label && progress->shown >= 0)
        fputs(CLEAR_LINE, stderr);
    *progress = (struct progress){0};
}

void progress_add(struct progress *progress, uint64_t bytes)
{
    if (!progress->label)
        return;
    progress->done = size_min(progress->done + bytes, progress->total);
    int percentage = (int)(progress->done * WHOLE / progress->total);
    if (percentage != progress->shown)
        fprintf(stderr, CLEAR_LINE "%s %3d%% of %" PRIu64 " MiB", progress->label, percentage,
                progress->total / MIB);
    progress->shown = percentage;
}
