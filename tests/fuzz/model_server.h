/*
 * A model whose rvm-http is no program, but a script at the far end of each transfer's stream. It
 * checks that a request holds none of the guest's credentials, and takes no path but the allowed.
 */
#pragma once

#include "support/buffer.h"

#define MODEL_SERVER_HOST "m.model.rvm.internal"
/* In a reply, this stands for the secret. */
#define MODEL_SERVER_ECHO "^"

/* Once. */
void model_server_prepare(void);

/* Configures and grants it, before the stage starts. */
void model_server_grant(void);
void model_server_close(void);

/* A step: one frame on the newest transfer, or for an unknown type its end. */
void model_server_speak(struct reader *script);

/* Whether `heard`, which a guest has read, holds the secret, and `input` does not. */
bool model_server_has_leaked(struct span heard, struct span input);
