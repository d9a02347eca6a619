#include "cli/witness_custody.h"

#include <sys/stat.h>

#include "attest/receipt.h"
#include "cli/evidence.h"
#include "cli/witness_show.h"

static bool holds_link(const char *file)
{
    struct error no_chain;
    AUTO_BUFFER struct buffer text = {0};
    return custody_read(file, &text, &no_chain) && span_starts_with(buffer_span(&text), "{") &&
           strstr(buffer_string(&text), "\"custody_version\":");
}

char *witness_custody_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_FREE char *beside = string_format("%s" CUSTODY_SUFFIX, path);
    if (holds_link(beside))
        return TAKE(beside);
    return holds_link(path) ? string_copy(path) : NULL;
}

bool witness_custody_check(const char *file, const struct key_list *keys, uint64_t *sound,
                           struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CUSTODY struct custody chain = {0};
    bool is_whole =
        custody_read(file, &text, error) && custody_parse(&chain, buffer_span(&text), NULL, error);
    *sound = chain.count;
    if (!is_whole)
        return false;
    size_t vouched = custody_vouched(&chain, keys);
    if (vouched == 0)
        return fail_invalid(error, "no link was signed by a key that was given");
    return fail_undecidable(error,
                            "the %zu links are signed and linked, and the keys vouch for the first "
                            "%zu, but more may be gone from the end; a build, a release and a run "
                            "each sign the head",
                            chain.count, vouched);
}

void witness_custody_print(const cJSON *payload)
{
    static const char *const leading[] = {"issued_at", "type", "step",
                                          "outcome",   "role", "issuer_id"};
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_u8(&line, '-');
    for (size_t i = 0; i < COUNT_OF(leading); i++) {
        buffer_put_string(&line, "  ");
        if (json_get(payload, leading[i]))
            witness_put_value(&line, json_get(payload, leading[i]));
    }
    if (cJSON_IsObject(json_get(payload, "details")))
        witness_put_members(&line, json_get(payload, "details"));
    cli_line(stdout, "%s", buffer_string(&line));
}
