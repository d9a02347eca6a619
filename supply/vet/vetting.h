/* `rvm test`: five checks by inspection, then five in disposable partitions. */
#pragma once

#include "partition/plan.h"
#include "policy/permission.h"
#include "rvf/contents.h"
#include "supply/vet/probe.h"

struct vet_settings {
    struct key_list keys;
    bool allows_unsigned;
    const char *receipts;               /* a folder with rvforge's receipts.jsonl, or NULL */
    struct string_list allowed_secrets; /* shell patterns for where one is meant to be */
    bool inspects_only;

    struct run_options run; /* of these, only the container, base, guest, backend and arguments */
    uint64_t memory;        /* or 0, for what the agent asks for */
    uint64_t timeout;
    struct buffer input;
    struct buffer sample; /* an archive of what each scratch folder starts with, or empty */
    uint64_t expected_exit;
};

/* Starts as {.settings = SETTINGS}. */
struct vetting {
    const struct vet_settings *settings;
    struct plan plan; /* only its containers and its entry point */
    struct permissions permissions;
    struct probe checks[PROBE_COUNT];
};

#define AUTO_VETTING AUTO(vetting_release)
void vetting_release(struct vetting *vetting);

/* Settles every check. Fails only if the file cannot be read, or the fixture cannot be made. */
MUST_CHECK bool vetting_run(struct vetting *vetting, struct error *error);

/* Its parts, each in a file of its own. `own` is the agent's files, without the base's. */
void vet_entry(struct vetting *vetting);
void vet_secrets(struct vetting *vetting, const struct contents *own);
MUST_CHECK bool vet_behaviour(struct vetting *vetting, struct error *error);
