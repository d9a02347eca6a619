/*
 * Forking: a suspended partition's supervisor lends its snapshot and its images to a new one. Both
 * are the same operator's, so the child takes the parent's word for their digests, and copies and
 * hashes nothing.
 */
#pragma once

#include "partition/operator.h"
#include "partition/origin.h"

#define FORK_REQUEST "fork"

/* The parent's side. */
operator_service answer_fork;

/* The child's: fills in both, from {0}. `origin` borrows from `answer` and `snapshot`. */
MUST_CHECK bool fork_receive(struct packet *answer, struct snapshot *snapshot,
                             struct origin *origin, struct error *error);
