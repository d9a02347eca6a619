#include "supply/bundle/inventory.h"

/* The schema's limit, which is in characters; so in bytes it errs on the safe side. */
#define MAX_VERSION 1024

static void add_property(cJSON *component, const char *name, const char *value)
{
    cJSON *all =
        (cJSON *)json_get(component, "properties") ?: json_add_array(component, "properties");
    cJSON *property = json_add_object(all, NULL);
    json_add_format(property, "name", "rvm:%s", name);
    json_add_string(property, "value", value);
}

static cJSON *new_component(const char *type, const char *name, const struct digest *digest)
{
    cJSON *component = json_new_object();
    json_add_string(component, "type", type);
    json_add_string(component, "name", name);
    if (digest) {
        cJSON *hash = json_add_object(json_add_array(component, "hashes"), NULL);
        json_add_string(hash, "alg", "SHA-256");
        json_add_string(hash, "content", digest_hex(digest).text);
    }
    return component;
}

static void add_payloads(cJSON *components, const struct container *container)
{
    const struct manifest *manifest = &container->manifest;
    for (size_t i = 0; i < manifest->payload_count; i++) {
        const struct payload *payload = &manifest->payloads[i];
        /* rvforge's own manifests give no digests. */
        struct digest digest =
            manifest->bound ? payload->digest
                            : image_digest(&container->image, container_bytes(container, payload));
        cJSON *component =
            json_add(components, NULL, new_component("file", payload->source, &digest));
        AUTO_FREE char *size = string_format("%zu", (size_t)payload->length);
        add_property(component, "role", payload_role_name(payload->role));
        add_property(component, "size", size);
    }
}

static cJSON *new_container(const char *type, const struct container *container)
{
    const struct manifest *manifest = &container->manifest;
    cJSON *component = new_component(type, manifest->name, &container->image.identity);
    json_add_string(component, "bom-ref", digest_name(&container->image.identity).text);
    if (strlen(manifest->version) <= MAX_VERSION)
        json_add_string(component, "version", manifest->version);
    json_add_string(component, "publisher", manifest->publisher);
    const char *licence = json_get_string(manifest->json, "license");
    if (licence && *licence) {
        cJSON *choice = json_add_object(json_add_array(component, "licenses"), NULL);
        json_add_string(json_add_object(choice, "license"), "name", licence);
    }
    if (container->has_publisher)
        add_property(component, "signer", key_id(&container->publisher).text);
    for (enum capability_class class = 0; class < CLASS_COUNT; class ++) {
        if (manifest->classes.has[class])
            add_property(component, "capability", class_name(class));
    }
    return component;
}

static void add_base(cJSON *document, cJSON *components, const struct container *agent,
                     const struct container *base)
{
    const struct run_spec *run = &agent->manifest.run;
    struct digest_text reference = digest_name(&run->base_identity);
    cJSON *component = json_add(components, NULL,
                                base ? new_container("platform", base)
                                     : new_component("platform", "", &run->base_identity));
    json_add_string(component, "name", run->base_name);
    json_add_string(component, "bom-ref", reference.text);
    if (base)
        add_payloads(json_add_array(component, "components"), base);
    cJSON *dependency = json_add_object(json_add_array(document, "dependencies"), NULL);
    json_add_string(dependency, "ref", digest_name(&agent->image.identity).text);
    json_add_string(json_add_array(dependency, "dependsOn"), NULL, reference.text);
}

void inventory_put(struct buffer *out, const struct container *agent, const struct container *base)
{
    AUTO_JSON cJSON *document = json_new_object();
    json_add_string(document, "bomFormat", "CycloneDX");
    json_add_string(document, "specVersion", "1.6");
    json_add_integer(document, "version", 1);
    cJSON *metadata = json_add_object(document, "metadata");
    cJSON *tools = json_add_array(json_add_object(metadata, "tools"), "components");
    json_add_string(json_add(tools, NULL, new_component("application", "rvm", NULL)), "version",
                    RVM_VERSION);
    json_add(metadata, "component", new_container("application", agent));
    cJSON *components = json_add_array(document, "components");
    add_payloads(components, agent);
    if (agent->manifest.run.base_name)
        add_base(document, components, agent, base);
    json_put_readable(out, document);
}
