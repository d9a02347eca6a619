/* Checking that this host is fit for partitions and hooks. It changes nothing. */
#pragma once

#include "support/json.h"

#define DOCTOR_OK "ok"
#define DOCTOR_WARNING "warning" /* something optional is missing */
#define DOCTOR_PROBLEM "problem"

/* Adds {check, status, detail, remedy} to `findings`; `remedy` is NULL only with DOCTOR_OK. */
void doctor_note(cJSON *findings, const char *check, const char *status, const char *remedy,
                 const char *format, ...) PRINTF_LIKE(5, 6);

/* KVM, the jail, the programs and images, and the host's key. */
void doctor_check_machine(cJSON *findings);

/* The policy, the hook log, and each host that is present. */
void doctor_check_hooks(cJSON *findings);
