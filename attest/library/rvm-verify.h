/*
 * librvm-verify: checks rvm's attestation reports and run logs, as `rvm attest verify` and
 * `rvm witness verify` do. It needs no KVM, TPM or network, and writes nothing.
 *
 *   cc service.c $(pkg-config --cflags --libs rvm-verify)
 *
 * Any input may be hostile. Threads may share keys once they are all added. If memory runs out,
 * the process aborts.
 */
#ifndef RVM_VERIFY_H
#define RVM_VERIFY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum rvm_verdict {
    RVM_VALID = 0,
    RVM_INVALID = 1,    /* it contradicts itself, the keys, or what was expected */
    RVM_UNDECIDABLE = 2 /* it is incomplete, unreadable, or of a later version */
};

/* The public keys of the hosts that you trust. */
struct rvm_keys;
struct rvm_result;

struct rvm_keys *rvm_keys_new(void);
void rvm_keys_free(struct rvm_keys *keys);

/*
 * Adds what `rvm key show` prints, or a key as hex, base64, PEM or JWK. Returns NULL, or else why
 * nothing was added, in text that lasts until the next call with these keys.
 */
const char *rvm_keys_add(struct rvm_keys *keys, const char *text, size_t length);

/*
 * Checks a report, and its TPM quote if it has one. `nonce` is the challenge that it must answer,
 * and `expect` the JSON of reference values, as `rvm measure` writes them. Each may be NULL.
 */
struct rvm_result *rvm_verify_report(const struct rvm_keys *keys, const char *token, size_t length,
                                     const char *nonce, const char *expect);

/* Checks the evidence folder of one run. A long log is checked on a thread for each core. */
struct rvm_result *rvm_verify_log(const struct rvm_keys *keys, const char *folder);

/* A result is never NULL. What it gives lasts until it is freed. */
void rvm_result_free(struct rvm_result *result);
enum rvm_verdict rvm_result_verdict(const struct rvm_result *result);

/* Why it is not valid, as one line that is safe for a terminal; else NULL. */
const char *rvm_result_problem(const struct rvm_result *result);

/*
 * A member that is a string: of a valid report's claims, such as "agent_data", or of a valid log's
 * exit receipt, such as "stdout_sha256". Else NULL.
 */
const char *rvm_result_string(const struct rvm_result *result, const char *name);

/* All of those as JSON; NULL unless it is valid. */
const char *rvm_result_json(const struct rvm_result *result);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
