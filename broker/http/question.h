/*
 * What the host must know of a request to a model: read so that the server cannot read otherwise.
 */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define QUESTION_MAX_MODEL 256

struct question {
    char model[QUESTION_MAX_MODEL + 1]; /* empty if the body names none */
    uint64_t output_limit;              /* in tokens; 0 if the body sets none */
};

/* An empty body asks for no model. An error says why the body cannot be judged. */
MUST_CHECK bool question_read(struct question *question, struct span body, struct error *error);
