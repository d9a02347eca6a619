#include "partition/description.h"

#include "support/clock.h"
#include "vmm/jail_layer.h"

#define DESCRIPTION_VERSION 1

/* The container's identity is the salt: a random one could not be predicted. */
static void add_concealed(cJSON *parent, const struct plan *plan, const char *text)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of_string(digest_name(&plan->agent.image.identity).text));
    hasher_add(&hasher, span_of_string(" "));
    hasher_add(&hasher, span_of_string(text));
    struct digest digest = hasher_digest(&hasher);
    json_add_string(parent, "salted_sha256", digest_hex(&digest).text);
}

static cJSON *describe_entry(cJSON *document, const struct plan *plan,
                             const struct run_options *options)
{
    cJSON *entry = json_add_object(document, "entry");
    cJSON *command = json_add_array(entry, "command");
    cJSON *arguments = json_add_array(entry, "arguments");
    for (size_t i = 0; i < plan->arguments.count; i++) {
        const char *argument = plan->arguments.items[i];
        if (i < plan->signed_arguments)
            json_add_bytes(command, NULL, span_of_string(argument));
        else
            add_concealed(json_add_object(arguments, NULL), plan, argument);
    }
    cJSON *environment = json_add_array(entry, "environment");
    for (size_t i = 0; i < plan->environment.count; i++) {
        cJSON *variable = json_add_object(environment, NULL);
        json_add_bytes(variable, "name", environment_name(plan->environment.items[i]));
        add_concealed(variable, plan, plan->environment.items[i]);
    }
    json_add_bytes(entry, "workdir", span_of_string(plan->workdir));
    if (plan->user)
        json_add_string(entry, "user", plan->user);
    if (options->tty)
        json_add_bool(entry, "terminal", true);
    return entry;
}

void description_add_jail(cJSON *parent, const char *name, unsigned layers)
{
    cJSON *names = json_add_array(parent, name);
    for (unsigned layer = 1; layer & JAIL_ALL; layer <<= 1) {
        if (layers & layer)
            json_add_string(names, NULL, jail_layer_name(layer));
    }
}

static cJSON *describe_machine(cJSON *document, const struct plan *plan,
                               const struct run_options *options)
{
    cJSON *machine = json_add_object(document, "machine");
    json_add_string(machine, "backend", options->backend);
    if (options->libvirt)
        json_add_string(machine, "libvirt", options->libvirt);
    json_add_string(machine, "guest", plan_guest(plan, options));
    json_add_u64(machine, "cpus", options->cpus);
    json_add_u64(machine, "memory", options->memory);
    description_add_jail(machine, "waived", options->waived);
    if (options->private_memory)
        json_add_bool(machine, "private_memory", true);
    return machine;
}

void description_add_quotas(cJSON *parent, const struct quotas *quotas)
{
    cJSON *limits = json_add_array(parent, "quotas");
    AUTO_BUFFER struct buffer text = {0};
    quotas_put(&text, quotas);
    for (struct reader words = reader_of(buffer_span(&text)); !reader_done(&words);)
        json_add_bytes(limits, NULL, reader_until(&words, ' '));
}

static cJSON *describe_grants(cJSON *document, const struct plan *plan,
                              const struct run_options *options)
{
    cJSON *grants = json_add_object(document, "grants");
    cJSON *capabilities = json_add_array(grants, "capabilities");
    for (size_t i = 0; i < plan->grants.count; i++) {
        AUTO_BUFFER struct buffer text = {0};
        grant_put(&text, &plan->grants.items[i]);
        json_add_bytes(capabilities, NULL, buffer_span(&text));
    }
    json_add(grants, "services", json_copy_object(plan->services.needs.measured));
    states_describe(grants, &plan->states);
    description_add_quotas(grants, &options->quotas);
    json_add_u64(grants, "timeout_ms", (options->timeout + MILLISECOND - 1) / MILLISECOND);
    return grants;
}

void description_add_container(cJSON *parent, const char *name, const struct container *container)
{
    cJSON *about = json_add_object(parent, name);
    json_add_string(about, "name", container->manifest.name);
    json_add_string(about, "version", container->manifest.version);
    json_add_string(about, "publisher",
                    container->has_publisher ? key_id(&container->publisher).text : NULL);
}

cJSON *description_measure(const struct plan *plan, const struct run_options *options,
                           const struct programs *programs, struct measurements *measurements)
{
    cJSON *document = json_new_object();
    json_add_integer(document, "version", DESCRIPTION_VERSION);
    description_add_container(document, "container", &plan->agent);
    if (plan->base.path)
        description_add_container(document, "base", &plan->base);

    struct digest *of = measurements->of;
    of[MEASURE_VMM] = programs_measure(programs, document);
    of[MEASURE_KERNEL] = boot_measure(&plan->boot, document);
    of[MEASURE_CONTAINER] = plan->agent.image.identity;
    of[MEASURE_BASE] = plan->base.image.identity;
    of[MEASURE_ENTRY] = measure_json(describe_entry(document, plan, options));
    of[MEASURE_MACHINE] = measure_json(describe_machine(document, plan, options));
    of[MEASURE_GRANTS] = measure_json(describe_grants(document, plan, options));
    of[MEASURE_POLICY] = policy_set_digest(&plan->policies);

    cJSON *files = json_add_array(document, "policy");
    for (size_t i = 0; i < plan->policies.count; i++)
        json_add_string(files, NULL, plan->policies.files[i].name);
    json_add(document, "measurements", measure_to_json(measurements));
    return document;
}
