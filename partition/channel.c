#include "partition/channel.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "broker/rehearsal.h"
#include "partition/origin.h"
#include "partition/roots.h"

/* Of each output stream, for --json. */
#define CAPTURE_LIMIT (16 * MIB)

static void open_gate(struct partition *partition)
{
    const struct container *agent = &partition->plan.agent;
    if (agent->has_publisher)
        partition->publisher = key_id(&agent->publisher);
    partition->gate = (struct gate){
        .agent = {agent->image.identity, agent->manifest.name, agent->manifest.version,
                  partition->publisher.text},
        .launch = digest_of(span_of_string(partition->id.text)),
        .grants = &partition->plan.grants,
        .policies = &partition->plan.policies,
        .quotas = partition->options->quotas,
        .approver = partition->host_key.public_key,
    };
    gate_open(&partition->gate);
}

bool channel_open_folder(const struct grant *grant, struct granted_folder *folder,
                         struct error *error)
{
    *folder = (struct granted_folder){
        .fd = open(grant->host_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
        .guest_path = grant->scope,
        .writable = grant->rights & RIGHT_WRITE,
    };
    return folder->fd >= 0 ||
           fail_errno(error, "cannot open the granted folder %s", grant->host_path);
}

static bool open_folders(struct partition *partition, struct error *error)
{
    const struct grants *grants = &partition->plan.grants;
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i].class == CLASS_FILESYSTEM &&
            !channel_open_folder(&grants->items[i], &partition->folders[partition->folder_count++],
                                 error))
            return false;
    }
    return true;
}

static bool open_reach(struct partition *partition, struct roots *roots, struct error *error)
{
    open_gate(partition);
    if (!open_folders(partition, error))
        return false;
    bool needs_roots = partition->folder_count > 0 || partition->plan.services.jailer;
    return states_mount(partition, error) &&
           (!needs_roots || roots_gather(roots, partition->options, &partition->plan, error));
}

bool channel_rehearse(struct partition *partition, struct rehearsal *rehearsal, struct error *error)
{
    AUTO_ROOTS struct roots roots = {0};
    if (!open_reach(partition, &roots, error))
        return false;
    struct broker_options options = {
        .gate = &partition->gate,
        .services = &partition->plan.services,
        .folders = partition->folders,
        .folder_count = partition->folder_count,
        .roots = roots.items,
        .root_count = roots.count,
    };
    return rehearsal_open(rehearsal, &options, error);
}

struct contents {
    struct frame_extent layers[2];
    size_t layer_count;
    struct launch_payload *payloads;
    size_t payload_count;
};

static void contents_release(struct contents *contents)
{
    memory_release(&contents->payloads);
}

static struct frame_extent extent_of(enum machine_image image, const struct payload *payload)
{
    return (struct frame_extent){image, payload->offset, payload->length};
}

static void add_layer(struct contents *contents, enum machine_image image,
                      const struct manifest *manifest)
{
    const struct payload *root = manifest_payload(manifest, PAYLOAD_ROOT);
    if (root)
        contents->layers[contents->layer_count++] = extent_of(image, root);
}

static struct contents list_contents(const struct plan *plan)
{
    const struct manifest *manifest = &plan->agent.manifest;
    struct contents contents = {
        .payloads = memory_new(manifest->payload_count, sizeof *contents.payloads),
    };
    add_layer(&contents, IMAGE_BASE, &plan->base.manifest);
    add_layer(&contents, IMAGE_CONTAINER, manifest);
    for (size_t i = 0; i < manifest->payload_count; i++) {
        const struct payload *payload = &manifest->payloads[i];
        if (payload->role == PAYLOAD_FILE)
            contents.payloads[contents.payload_count++] =
                (struct launch_payload){extent_of(IMAGE_CONTAINER, payload), payload->source};
    }
    return contents;
}

static bool store_output(void *owner, enum frame_type stream, struct span bytes,
                         struct error *error)
{
    struct partition *partition = owner;
    return transcript_add(&partition->presence.transcript,
                          stream == FRAME_STDOUT ? TRANSCRIPT_STDOUT : TRANSCRIPT_STDERR, bytes,
                          error);
}

bool channel_open(struct partition *partition, const struct broker_events *events,
                  struct error *error)
{
    const struct plan *plan = &partition->plan;
    AUTO_ROOTS struct roots roots = {0};
    if (!open_reach(partition, &roots, error))
        return false;

    AUTO(contents_release) struct contents contents = list_contents(plan);
    struct frame_window window =
        partition->options->tty ? terminal_window() : (struct frame_window){0};
    const struct origin *origin = partition->options->origin;
    struct frame_wake wake = {origin && origin->is_fork ? FRAME_WAKE_FORK : 0};
    struct launch_description launch = {
        .arguments = plan->arguments.items,
        .argument_count = plan->arguments.count,
        .environment = (const char *const *)plan->environment.items,
        .environment_count = plan->environment.count,
        .workdir = plan->workdir,
        .user = plan->user,
        .terminal = partition->options->tty ? &window : NULL,
        .wake = origin ? &wake : NULL,
        .layers = contents.layers,
        .layer_count = contents.layer_count,
        .payloads = contents.payloads,
        .payload_count = contents.payload_count,
    };
    struct broker_options options = {
        .loop = &partition->loop,
        .gate = &partition->gate,
        .witness = partition->witness,
        .approvals = {&partition->host_key, partition->options->approval_wait, partition->id.text,
                      partition->options->name},
        .services = &partition->plan.services,
        .folders = partition->folders,
        .folder_count = partition->folder_count,
        .roots = roots.items,
        .root_count = roots.count,
        .launch = launch,
        .stdin_fd = STDIN_FILENO,
        .stdin_is_endless = partition->options->tty && partition->options->detach,
        .stdout_fd = STDOUT_FILENO,
        .stderr_fd = STDERR_FILENO,
        .capture_limit = partition->options->json ? CAPTURE_LIMIT : 0,
        .feed = partition->options->events ? &partition->feed : NULL,
        .store_output = partition->options->detach ? store_output : NULL,
        .events = *events,
        .owner = partition,
    };
    partition->broker = broker_open(&options, error);
    return partition->broker != NULL;
}
