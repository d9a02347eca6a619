/* What the operator asks of a run, with the defaults filled in. */
#pragma once

#include "attest/witness.h"
#include "partition/environment.h"
#include "partition/settings.h"
#include "policy/quota.h"

/*
 * Starts as {0}. The caller fills in the first two members and options_resolve the rest. Options
 * that name a key, a file or a grant stay as text: the launch judges those, and records a refusal.
 */
struct run_options {
    const char *container;
    struct string_list arguments; /* for after the entry point's own */
    struct origin *origin;        /* NULL to boot: see origin.h */
    const struct error *refusal;  /* if not NULL, why the launch is to be refused */
    const char *refusal_reason;   /* and the receipt's `reason` for that */
    /* For a verb that has had to read them: the launch takes them over. Otherwise NULL. */
    struct container *loaded_agent;
    struct container *verified_base;

    struct string_list keys;
    bool has_identity;
    struct digest identity;
    const char *base;
    const char *registry;

    struct string_list grants;
    struct string_list resolve;
    const char *upstream_proxy;
    struct string_list policies;
    struct string_list disabled_packs;
    struct quotas quotas;
    uint64_t approval_wait; /* nanoseconds; 0 refuses at once */
    const char *name;

    uint64_t memory;
    uint64_t cpus;
    uint64_t timeout; /* nanoseconds; 0 for none */
    struct environment environment;
    const char *workdir;
    const char *user;   /* NULL leaves it to the container */
    const char *guest;  /* NULL leaves it to the container */
    const char *kernel; /* a file that replaces Linux's, or NULL */
    const char *backend;
    const char *libvirt; /* a URI, or NULL */
    bool tty;
    bool private_memory; /* neither borrows nor lends a container's sealed memory */
    unsigned waived;

    const char *evidence;
    const char *nonce;
    bool tpm;
    enum witness_sync sync;
    bool detach;
    int launcher; /* under `detach`, for the caller to set: the child's pipe, as in detach.h */
    bool remove;  /* a detached partition leaves only its evidence */
    uint64_t log_size;
    bool json;
    bool events;

    struct string_list sources; /* the files that configure the run */
    const char *config_path;
    struct settings configured;
};

#define AUTO_RUN_OPTIONS AUTO(options_release)
void options_release(struct run_options *options);

/* The defaults, then the config file that `flags` names, if any, then `flags`, which it borrows. */
MUST_CHECK bool options_resolve(struct run_options *options, const struct settings *flags,
                                struct error *error);

/* Whether a flag or the config gave it, even if options_resolve then failed. */
bool options_has(const struct run_options *options, const struct settings *flags,
                 enum run_option option);
