/* rvm inspect: what a container holds and asks for. */
#include <inttypes.h>

#include "cli/screen.h"
#include "policy/policy_set.h"
#include "rvf/container.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm inspect FILE.rvf\n\n"
    "Shows what an RVF file of any dialect holds and asks for. It runs nothing and checks no\n"
    "signature, so all that it shows is the file's own claim; 'rvm validate' checks.\n\n";

static void say_field(struct invocation *invocation, const char *label, const char *value)
{
    if (value)
        screen_say(invocation, "%-14s%s", label, value);
}

static void show_file(struct invocation *invocation, const struct container *container)
{
    const struct layout *layout = &container->layout;
    const struct digest *identity = &container->image.identity;
    cJSON *data = invocation->data;
    json_add_string(data, "path", container->path);
    json_add_u64(data, "size", container->image.bytes.length);
    json_add_string(data, "sha256", digest_hex(identity).text);
    json_add_string(data, "identity", digest_name(identity).text);
    json_add_string(data, "dialect", dialect_name(layout->dialect));
    json_add_bool(data, "agent", container->is_agent);
    json_add_bool(data, "signed", layout_last(layout)->is_signed);
    if (layout->has_page) {
        const struct file_id *id = &layout->page.file_id;
        char hex[2 * sizeof id->bytes + 1];
        text_to_hex(hex, span_of(id->bytes, sizeof id->bytes));
        json_add_string(data, "fileId", hex);
    }
    screen_say(invocation, "%-14s%s (%zu bytes)", "file", container->path,
               container->image.bytes.length);
    say_field(invocation, "identity", digest_name(identity).text);
    screen_say(invocation, "%-14s%s%s", "dialect", dialect_name(layout->dialect),
               container->is_agent ? "" : " (not an agent; it cannot be run)");
}

static void show_classes(struct invocation *invocation, const struct class_set *classes)
{
    class_set_to_json(invocation->data, "capabilities", classes);
    AUTO_BUFFER struct buffer names = {0};
    class_set_put(&names, classes, ", ");
    say_field(invocation, "capabilities", names.length ? buffer_string(&names) : "none");
}

static void say_run(struct invocation *invocation, const struct run_spec *run)
{
    /* As JSON, so that one sees where each argument ends. */
    AUTO_JSON cJSON *lists = json_new_object();
    string_list_to_json(lists, "entry", &run->entry);
    string_list_to_json(lists, "args", &run->args);
    string_list_to_json(lists, "env", &run->env);
    const cJSON *list;
    cJSON_ArrayForEach (list, lists) {
        AUTO_BUFFER struct buffer text = {0};
        if (list->child && json_put_canonical(&text, list))
            say_field(invocation, list->string, buffer_string(&text));
    }
    say_field(invocation, "workdir", run->workdir);
    say_field(invocation, "user", run->user);
    say_field(invocation, "guest", run->guest);
    if (run->base_name)
        screen_say(invocation, "%-14s%s (%s)", "base", run->base_name,
                   digest_name(&run->base_identity).text);
}

static void show_agent(struct invocation *invocation, const struct container *container)
{
    const struct manifest *manifest = &container->manifest;
    struct key_text signer = key_id(&manifest->signer);
    json_add(invocation->data, "manifest", json_copy_object(manifest->json));
    json_add_bool(invocation->data, "bound", manifest->bound);
    json_add_string(invocation->data, "keyId", manifest->names_signer ? signer.text : NULL);

    say_field(invocation, "name", manifest->name);
    say_field(invocation, "version", manifest->version);
    say_field(invocation, "publisher", manifest->publisher);
    if (manifest->names_signer)
        screen_say(invocation, "%-14s%s (not checked)", "signer", signer.text);
    else if (layout_last(&container->layout)->is_signed)
        say_field(invocation, "signer", "not named, as by stock rvforge; it runs under --identity");
    else
        say_field(invocation, "signer", "none; it runs only under --identity");
    say_run(invocation, &manifest->run);
}

static void show_policy(struct invocation *invocation, const struct container *container)
{
    const struct payload *sealed = manifest_payload(&container->manifest, PAYLOAD_POLICY);
    AUTO_BUFFER struct buffer text = {0};
    struct error problem;
    if (!sealed)
        return;
    if (sealed->length > POLICY_MAX_FILE_SIZE ||
        !text_decode(container_bytes(container, sealed), &text, &problem)) {
        json_add_string(invocation->warnings, NULL, "its policy is too long, or is not text");
        return;
    }
    json_add_string(invocation->data, "policy", buffer_string(&text));
    screen_say(invocation, "its publisher's policy, which binds every run");
    for (struct reader lines = reader_of(buffer_span(&text)); !reader_done(&lines);) {
        struct span line = reader_until(&lines, '\n');
        screen_say(invocation, "  | %.*s", (int)line.length, (const char *)line.data);
    }
}

static void show_payloads(struct invocation *invocation, const struct manifest *manifest)
{
    cJSON *array = json_add_array(invocation->data, "payloads");
    if (manifest->payload_count > 0)
        screen_say(invocation, "payloads");
    for (size_t i = 0; i < manifest->payload_count; i++) {
        const struct payload *payload = &manifest->payloads[i];
        cJSON *item = json_add_object(array, NULL);
        json_add_string(item, "role", payload_role_name(payload->role));
        json_add_string(item, "source", payload->source);
        json_add_u64(item, "offset", payload->offset);
        json_add_u64(item, "bytes", payload->length);
        screen_say(invocation, "  %-12s%10" PRIu64 " bytes  %s", payload_role_name(payload->role),
                   payload->length, payload->source);
    }
}

static void show_segments(struct invocation *invocation, const struct container *container)
{
    const struct layout *layout = &container->layout;
    cJSON *array = json_add_array(invocation->data, "segments");
    screen_say(invocation, "segments");
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct segment *segment = &layout->segments[i];
        struct error problem;
        bool hash_holds = container_check_segment(container, segment, &problem);
        if (!hash_holds)
            json_add_string(invocation->warnings, NULL, problem.text);
        cJSON *item = json_add_object(array, NULL);
        json_add_string(item, "type", segment_type_name(segment->type));
        json_add_u64(item, "offset", segment->offset);
        json_add_u64(item, "payloadBytes", segment->payload.length);
        json_add_bool(item, "signed", segment->is_signed);
        json_add_bool(item, "hashHolds", hash_holds);
        screen_say(invocation, "  %-12s%10zu bytes  at %" PRIu64 "%s",
                   segment_type_name(segment->type), segment->payload.length, segment->offset,
                   segment->is_signed ? ", signed" : "");
    }
}

static bool inspect(struct invocation *invocation, void *settings, struct error *error)
{
    (void)settings;
    AUTO_CONTAINER struct container container = {0};
    if (!container_map(&container, invocation->operands.items[0], error) ||
        !container_parse(&container, error))
        return false;
    show_file(invocation, &container);
    if (container.is_agent)
        show_agent(invocation, &container);
    show_classes(invocation, &container.manifest.classes);
    screen_show_permissions(invocation, &container.manifest);
    show_policy(invocation, &container);
    show_payloads(invocation, &container.manifest);
    show_segments(invocation, &container);
    return true;
}

int verb_inspect(int argc, char **argv)
{
    const struct command command = {
        .help = help, .min_operands = 1, .max_operands = 1, .run = inspect};
    return command_main(&command, NULL, argc, argv);
}
