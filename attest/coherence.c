#include "attest/coherence.h"

#include "attest/finding.h"
#include "attest/folder.h"
#include "attest/measure.h"
#include "support/json_equal.h"

static bool hashes_to(const cJSON *part, const cJSON *measured, const char *name)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!part || !json_put_canonical(&text, part))
        return false;
    struct digest digest = digest_of(buffer_span(&text));
    return json_string_is(measured, name, digest_name(&digest).text);
}

static bool check_options(const cJSON *measured, const cJSON *description, struct error *error)
{
    static const enum measured described[] = {MEASURE_ENTRY, MEASURE_MACHINE, MEASURE_GRANTS};
    /* Each is described only where it stands for several files. */
    static const enum measured composite[] = {MEASURE_KERNEL, MEASURE_VMM};
    for (size_t i = 0; i < COUNT_OF(described) + COUNT_OF(composite); i++) {
        bool required = i < COUNT_OF(described);
        const char *name =
            measure_name(required ? described[i] : composite[i - COUNT_OF(described)]);
        const cJSON *part = json_get(description, name);
        if ((required || part) && !hashes_to(part, measured, name))
            return fail_invalid(error, "its %s is not what the report measured", name);
    }
    return json_equal(json_get(description, "measurements"), measured) ||
           fail_invalid(error, "its measurements are not the report's");
}

/* By the digests that the receipt gives, so it holds even where the files are withheld. */
static bool policies_match(const cJSON *measured, const cJSON *names, const cJSON *attachments)
{
    AUTO_JSON cJSON *files = json_new_array();
    const cJSON *name;
    cJSON_ArrayForEach (name, names) {
        AUTO_FREE char *path =
            string_format(WITNESS_POLICY_FOLDER "/%s", cJSON_GetStringValue(name) ?: "");
        struct digest digest;
        if (!digest_parse_name(json_get_string(attachments, path), &digest))
            return false;
        measure_add_policy_file(files, name->valuestring, &digest);
    }
    struct digest digest = measure_policy(files);
    int others = json_get(attachments, WITNESS_CUSTODY_FILE) ? 2 : 1; /* with launch.json */
    return json_string_is(measured, "policy", digest_name(&digest).text) &&
           cJSON_GetArraySize(attachments) == cJSON_GetArraySize(files) + others;
}

/* A reader may take each of these from either. */
bool coherence_check_receipt(const cJSON *claims, const cJSON *launch, struct error *error)
{
    static const char *const shared[] = {
        "partition", "artifact", "sandbox_backend", "launch_digest", "agent", "jail", "waived"};
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        const cJSON *claimed = json_get(claims, shared[i]);
        const cJSON *recorded = json_get(launch, shared[i]);
        if ((claimed || recorded) && !json_equal(claimed, recorded))
            return fail_invalid(error, "its %s is not the launch receipt's", shared[i]);
    }
    return json_equal(json_get(launch, "policy_digest"),
                      json_get(json_get(claims, "rvm_measurements"), "policy")) ||
           fail_invalid(error, "its policy is not the launch receipt's");
}

bool coherence_check(const cJSON *claims, const cJSON *launch, const cJSON *description,
                     struct error *error)
{
    const cJSON *measured = json_get(claims, "rvm_measurements");
    if (!check_options(measured, description, error))
        return false;
    if (!json_equal(json_get(json_get(description, "machine"), "backend"),
                    json_get(claims, "sandbox_backend")))
        return fail_invalid(error, "its backend is not the wall that the report names");
    if (!policies_match(measured, json_get(description, "policy"), json_get(launch, "attachments")))
        return fail_invalid(error, "its policy files are not the policy that the report measured");
    return true;
}
