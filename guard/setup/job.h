/* What the ways of wiring share. */
#pragma once

#include "guard/setup/wiring.h"
#include "support/string_list.h"

struct wiring_job {
    const struct host *host;
    enum wiring_order order;
    const char *path;         /* the host's `file` */
    struct string_list words; /* the hook's command */
    enum wiring_state found;

    /* What adding had to make, so that removing leaves what was there before. Empty if unknown. */
    cJSON *record;
};

MUST_CHECK bool wiring_do_settings(struct wiring_job *job, struct error *error);
MUST_CHECK bool wiring_do_plugin(struct wiring_job *job, struct error *error);

/* Makes `folder`, notes how much of it is new, and stores the record. Call it before the change. */
MUST_CHECK bool wiring_prepare(struct wiring_job *job, const char *folder, struct error *error);

/* Removes the folders that were new, if they are empty, and the record. */
void wiring_tidy(const struct wiring_job *job, const char *folder);

/* Follows a link, and keeps the mode, the owner and the other names of a file that is there. */
MUST_CHECK bool wiring_write(const char *path, struct span bytes, struct error *error);
