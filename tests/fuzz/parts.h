/* The parts of targets that have a file of their own. Each pair is as fuzz_start and fuzz_one. */
#pragma once

#include "crypto/key.h"
#include "tests/fuzz/fuzz.h"

/* Of json: keys, and the files that an operator or a publisher writes. */
void documents_start(const char *state_folder, const struct signing_key *host);
void documents_one(struct span input);

/* Of json: what a publisher signs for a registry or a bundle. */
void releases_start(const struct signing_key *publisher);
void releases_one(struct span input);

/* Of evidence: signed notes, proofs, tiles and the host's log. `folder` is a sound run. */
void notes_start(const struct signing_key *host, const char *folder);
void notes_one(struct span input);

/* Of evidence: TPM quotes. */
void quotes_start(void);
void quotes_one(struct span input);
