/* A signing key at rest, as rvforge records it, and the handling of JSON that holds one. */
#pragma once

#include "crypto/key.h"
#include "support/file.h"

/* Wipes every string before it is freed. */
#define AUTO_SECRET_JSON AUTO(secret_json_release)
void secret_json_release(cJSON **json);

/* Refuses a file that its group or others have any access to. */
cJSON *secret_json_read(const char *path, struct error *error);
/* Mode 0600. */
MUST_CHECK bool secret_json_write(const char *path, const cJSON *json, enum file_existing existing,
                                  struct error *error);

MUST_CHECK bool key_record_decode(const cJSON *record, struct signing_key *key,
                                  struct error *error);
void key_record_encode(cJSON *record, const struct signing_key *key);
