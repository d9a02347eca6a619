/* Judging the tool calls in agents' transcripts, as a hook would today. It changes nothing. */
#pragma once

#include "guard/hooks/allowlist.h"
#include "guard/host.h"

/* Starts as {0}. */
struct scan {
    struct guard guard;
    struct allowlist allowlist;
    cJSON *refusals; /* [{file, line, time, host, tool, folder, call, rule, why, safer}] */
    cJSON *problems; /* lines for a person, about what could not be read */
    uint64_t files;
    uint64_t calls;
};

#define AUTO_SCAN AUTO(scan_release)
void scan_release(struct scan *scan);

MUST_CHECK bool scan_open(struct scan *scan, struct error *error);

/* A transcript, or all the *.jsonl beneath a folder. `host` wrote them, or is NULL if unknown. */
MUST_CHECK bool scan_path(struct scan *scan, const struct host *host, const char *path,
                          struct error *error);
