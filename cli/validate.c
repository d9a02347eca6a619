/* rvm validate: check a container's structure, hashes and signatures. */
#include "cli/command.h"
#include "rvf/container.h"
#include "supply/handover.h"

static const char help[] =
    "Usage: rvm validate FILE.rvf [--deep] [--key PUB]\n\n"
    "Checks that a container is well formed and whole, and that its signatures hold. Runs "
    "nothing.\n\n"
    "  --deep                also recompute each segment's hash and each payload's digest\n"
    "  --key PUB             require this publisher's signature; may be repeated; implies --deep\n"
    "  --allow-unsigned      accept code that no one has signed\n";

struct settings {
    struct string_list keys;
    bool deep;
    bool allow_unsigned;
};

static bool has_unsigned_code(const struct container *container)
{
    const struct layout *layout = &container->layout;
    for (size_t i = 0; i < layout->segment_count; i++) {
        if (segment_type_is_executable(layout->segments[i].type) && !layout->segments[i].is_signed)
            return true;
    }
    return manifest_payload(&container->manifest, PAYLOAD_ROOT) && !layout_last(layout)->is_signed;
}

static const char *signature_status(const struct container *container, bool key_given)
{
    if (container->has_publisher)
        return key_given ? "verified" : "self-consistent";
    return layout_last(&container->layout)->is_signed ? "unchecked" : "unsigned";
}

static void report(struct invocation *invocation, const struct container *container, bool deep,
                   bool key_given)
{
    const struct digest *identity = &container->image.identity;
    const char *status = signature_status(container, key_given);
    struct key_text signer = key_id(&container->publisher);
    cJSON *data = invocation->data;
    json_add_string(data, "path", container->path);
    json_add_string(data, "sha256", digest_hex(identity).text);
    json_add_string(data, "identity", digest_name(identity).text);
    json_add_bool(data, "deep", deep);
    json_add_bool(data, "bound", container->manifest.bound);
    json_add_string(data, "signature", status);
    json_add_string(data, "keyId", container->has_publisher ? signer.text : NULL);

    command_say(invocation, "%s is valid", container->path);
    command_say(invocation, "  identity   %s", digest_name(identity).text);
    command_say(invocation, "  signature  %s%s%s", status, container->has_publisher ? ", by " : "",
                container->has_publisher ? signer.text : "");
    if (!key_given && layout_last(&container->layout)->is_signed)
        command_say(invocation,
                    "Pass --key PUB to check that it is from the publisher you expect.");
    if (!container->manifest.bound)
        json_add_string(invocation->warnings, NULL,
                        "its manifest does not bind the rest of the file, so segments could have "
                        "been replaced; compare the identity with the publisher's");
}

/* Anyone may look at a file, and leave no trace. Only its publisher's word is worth recording. */
static void note_custody(struct invocation *invocation, const struct container *container,
                         bool deep)
{
    AUTO_KEY struct signing_key key = {0};
    if (!container->has_publisher || !handover_find_key(NULL, &container->publisher, &key))
        return;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_bool(details, "deep", deep);
    struct handover_step step = {"validate", .details = details, .publisher = &key.public_key,
                                 .key = &key};
    struct error error;
    if (!handover_record(container->path, &container->image.identity, &step, &error))
        json_add_format(invocation->warnings, NULL, "this step was not recorded: %s", error.text);
}

static bool validate(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    AUTO_KEY_LIST struct key_list keys = {0};
    if (!key_list_add_arguments(&keys, &settings->keys, error))
        return false;
    bool deep = settings->deep || keys.count > 0;
    AUTO_CONTAINER struct container container = {0};
    if (!container_map(&container, invocation->operands.items[0], error) ||
        !container_audit(&container, &keys, deep, error))
        return false;
    if (!settings->allow_unsigned && has_unsigned_code(&container))
        return fail(error, ERROR_UNSIGNED,
                    "%s holds code that is not signed; sign it, or pass --allow-unsigned",
                    container.path);
    note_custody(invocation, &container, deep);
    report(invocation, &container, deep, keys.count > 0);
    return true;
}

int verb_validate(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"deep", .flag = &settings.deep},
                {"key", .values = &settings.keys},
                {"allow-unsigned", .flag = &settings.allow_unsigned},
            },
        .min_operands = 1,
        .max_operands = 1,
        .run = validate,
    };
    int status = command_main(&command, &settings, argc, argv);
    string_list_release(&settings.keys);
    return status;
}
