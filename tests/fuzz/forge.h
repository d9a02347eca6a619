/* Playing a host or a publisher, so that an input gets past the digests and signatures. */
#pragma once

#include "crypto/key.h"

/* Makes a state folder the one in use, with a host key that is the same in every run. */
const char *forge_host(struct signing_key *host);

/* Makes the file `name` in `folder` hold `bytes`, and makes the folders that lead to it. */
void forge_file(const char *folder, const char *name, struct span bytes);

/* Leaves `folder` there and empty. */
void forge_empty(const char *folder);

/* In a document, it stands for a digest or the like, which the target puts in its place. */
#define BLANK "@"

/* Replaces the member `name` if it is BLANK. */
void forge_member(const cJSON *object, const char *name, const char *value);
void forge_digest(const cJSON *object, const char *name, struct span bytes);

/* NULL unless `text` is an object that can be signed. The caller releases it. */
cJSON *forge_parse(struct span text);
