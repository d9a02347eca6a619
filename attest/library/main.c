/* The entry points of librvm-verify. */
#include "attest/library/rvm-verify.h"

#include <sodium.h>
#include <stdlib.h>

#include "attest/appraise.h"
#include "attest/audit.h"
#include "support/clock.h"
#include "support/text.h"

struct rvm_keys {
    struct key_list list;
    char *problem;
};

struct rvm_result {
    enum finding finding;
    char *problem;
    cJSON *members;
    char *json;
};

static char *safe_copy(const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    text_put_safe(&line, span_of_string(text));
    return string_copy(buffer_string(&line));
}

struct rvm_keys *rvm_keys_new(void)
{
    INVARIANT(sodium_init() >= 0);
    return memory_new(1, sizeof(struct rvm_keys));
}

void rvm_keys_free(struct rvm_keys *keys)
{
    if (!keys)
        return;
    key_list_release(&keys->list);
    free(keys->problem);
    free(keys);
}

const char *rvm_keys_add(struct rvm_keys *keys, const char *text, size_t length)
{
    struct error error;
    AUTO_BUFFER struct buffer decoded = {0};
    AUTO_KEY_LIST struct key_list trial = {0};
    memory_release(&keys->problem);
    /* Tried first, so that half of a bad set is not left behind. */
    if (!text_decode(span_of(text, length), &decoded, &error) ||
        !key_list_parse(&trial, buffer_span(&decoded), &error) ||
        !key_list_parse(&keys->list, buffer_span(&decoded), &error))
        keys->problem = safe_copy(error.text);
    return keys->problem;
}

/* Takes `members`, which are NULL after an error. */
static struct rvm_result *conclude(cJSON *members, const struct error *error)
{
    struct rvm_result *result = memory_new(1, sizeof *result);
    result->finding = finding_of(members != NULL, error);
    result->members = members;
    if (!members) {
        result->problem = safe_copy(error->text);
        return result;
    }
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, members);
    result->json = string_copy(buffer_string(&text));
    return result;
}

static cJSON *verify_report(const struct key_list *keys, struct span token, const char *nonce,
                            const char *expect, struct error *error)
{
    struct public_key signer;
    AUTO_JSON cJSON *claims = report_verify(token, keys, &signer, error);
    if (!claims || (nonce && !report_check_answers(claims, nonce, error)))
        return NULL;
    AUTO_JSON cJSON *reference = expect ? json_parse(span_of_string(expect), error) : NULL;
    if (expect && !(reference && reference_check(reference, error))) {
        error_prefix(error, "the reference values");
        return NULL;
    }
    AUTO_JSON cJSON *mismatches = json_new_array();
    appraise(claims, reference, clock_wall(), mismatches);
    bool challenged = nonce || json_get(reference, "nonce");
    bool holds = appraise_conclude(mismatches, error) &&
                 report_check_current(claims, key_list_term(keys, &signer), challenged, error);
    return holds ? TAKE(claims) : NULL;
}

struct rvm_result *rvm_verify_report(const struct rvm_keys *keys, const char *token, size_t length,
                                     const char *nonce, const char *expect)
{
    struct error error;
    cJSON *claims = NULL;
    if (length > REPORT_MAX_SIZE)
        error_set(&error, ERROR_VERIFICATION, "it is longer than a report can be");
    else
        claims =
            verify_report(&keys->list, text_trim(span_of(token, length)), nonce, expect, &error);
    return conclude(claims, &error);
}

struct rvm_result *rvm_verify_log(const struct rvm_keys *keys, const char *folder)
{
    struct error error;
    AUTO_AUDIT struct audit audit = {0};
    bool valid = audit_folder(folder, &(struct audit_options){.keys = &keys->list}, &audit, &error);
    return conclude(valid ? TAKE(audit.exit) : NULL, &error);
}

void rvm_result_free(struct rvm_result *result)
{
    if (!result)
        return;
    json_release(&result->members);
    free(result->problem);
    free(result->json);
    free(result);
}

enum rvm_verdict rvm_result_verdict(const struct rvm_result *result)
{
    return (enum rvm_verdict)result->finding;
}

const char *rvm_result_problem(const struct rvm_result *result)
{
    return result->problem;
}

const char *rvm_result_string(const struct rvm_result *result, const char *name)
{
    return json_get_string(result->members, name);
}

const char *rvm_result_json(const struct rvm_result *result)
{
    return result->json;
}
