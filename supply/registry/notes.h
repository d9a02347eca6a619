/* What this host remembers of registries: small JSON files in the state folder. */
#pragma once

#include "support/json.h"

enum note_kind {
    NOTE_LOG,     /* of a registry's place: the heads that were last seen there */
    NOTE_LATEST,  /* of a key and a name: the highest version that was seen anywhere */
    NOTE_REVOKED, /* of a key and an identity */
    NOTE_SOURCE   /* of a name or an identity: where it was last pulled from */
};

/* Starts as {0}. While it is open, others who want that note wait. */
struct note {
    char *path;
    cJSON *json; /* with no member of the caller's, if there was none */
    cJSON *stored;
    int lock;
};

#define AUTO_NOTE AUTO(note_release)
void note_release(struct note *note);

MUST_CHECK bool note_open(struct note *note, enum note_kind kind, const char *subject,
                          struct error *error);

/* The same without waiting, or leaving any trace, for one that is not to be saved. */
MUST_CHECK bool note_peek(struct note *note, enum note_kind kind, const char *subject,
                          struct error *error);

/* Writes `json`, if it has changed. */
MUST_CHECK bool note_save(struct note *note, struct error *error);
