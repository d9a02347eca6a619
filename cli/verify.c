/* rvm verify: a build, from outside. */
#include "supply/bundle/verify.h"

#include "attest/custody.h"
#include "cli/evidence.h"

static const char help[] =
    "Usage: rvm verify DIR|FILE --key PUB [--provenance FILE]\n\n"
    "Checks a build, or one of its bundles: the signed provenance, every file, the copies inside\n"
    "the archives, and the chain of custody. Runs nothing, and changes nothing in DIR.\n\n"
    "  --key PUB             the publisher's public key, or a file that holds it; may be repeated\n"
    "  --provenance FILE     the provenance of the build that holds DIR or FILE\n";

struct settings {
    struct key_arguments keys;
    const char *provenance;
};

static void say(const struct invocation *invocation)
{
    const cJSON *data = invocation->data;
    command_say(invocation, "%s is as it was built", invocation->operands.items[0]);
    command_say(invocation, "  identity   %s", json_get_string(data, "identity"));
    command_say(invocation, "  signed by  %s", json_get_string(data, "keyId"));
    command_say(invocation, "  files      %d", cJSON_GetArraySize(json_get(data, "files")));
    const cJSON *link;
    cJSON_ArrayForEach (link, json_get(json_get(data, "witnessChain"), "links")) {
        bool is_publisher = json_string_is(link, "role", CUSTODY_PUBLISHER);
        command_say(invocation, "  custody    %s  %-9s%-5s by %s",
                    json_get_string(link, "issued_at"), json_get_string(link, "step"),
                    json_get_string(link, "outcome"),
                    is_publisher ? "the publisher" : json_get_string(link, "issuer_id"));
    }
}

static bool verify(struct invocation *invocation, void *argument, struct error *error)
{
    struct settings *settings = argument;
    if (settings->keys.words.count == 0)
        return fail(error, ERROR_USAGE, "pass --key PUB: the publisher's public key");
    if (!key_arguments_load(&settings->keys, error) ||
        !verify_build(invocation->operands.items[0], settings->provenance, &settings->keys.keys,
                      invocation->data, invocation->warnings, error))
        return false;
    say(invocation);
    return true;
}

int verb_verify(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"key", .values = &settings.keys.words},
                {"provenance", .value = &settings.provenance},
            },
        .min_operands = 1,
        .max_operands = 1,
        .run = verify,
    };
    int status = command_main(&command, &settings, argc, argv);
    key_arguments_release(&settings.keys);
    return status;
}
