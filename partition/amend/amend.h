/*
 * Changing what a running partition may do. Each change is checked as at a launch, and is either
 * made whole, after its receipt, or refused with nothing changed.
 */
#pragma once

#include "partition/operator.h"
#include "partition/plan.h"

/* The body is CLASS=SCOPE, and the head may have `lifetime_ms`. */
operator_service answer_grant;

/* The head has `quotas`, each NAME=N. With none, this only reports. */
operator_service answer_quota;

/*
 * The head has `files`, each {name, size} and, for one that lies in the filesystem, its `path`. The
 * descriptor is a memfd that holds them one after another.
 */
operator_service answer_policy;

/*
 * Keeps the roots of trust, and those that `addition` brings, from the guest and the host programs.
 * It fails where a launch with the first `folder_count` of the partition's folders would.
 */
MUST_CHECK bool amend_guard(struct partition *partition, struct plan *addition, size_t folder_count,
                            struct error *error);
