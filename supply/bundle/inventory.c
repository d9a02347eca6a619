#include "supply/bundle/inventory.h"

#include <ctype.h>

#include "rvf/contents.h"
#include "support/name_index.h"

/* Lines of NAME[:ARCH], a tab and VERSION, as `rvm base build` leaves them. */
#define BASE_PACKAGES "/usr/lib/rvm/packages"
#define DPKG_STATUS "/var/lib/dpkg/status"
#define MAX_PACKAGE_LIST (64 * MIB)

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

/* Each byte that a package URL does not allow is percent-encoded. */
static void put_url_part(struct buffer *out, struct span text)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        bool is_plain = isalnum(byte) || (byte && strchr(".-_~", byte));
        buffer_put_format(out, is_plain ? "%c" : "%%%02X", byte);
    }
}

struct packages {
    cJSON *components;
    struct name_index urls; /* the schema allows no component twice */
    size_t count;
};

static void packages_release(struct packages *packages)
{
    name_index_release(&packages->urls);
}

static void add_package(struct packages *packages, struct span name, struct span version)
{
    struct reader qualified = reader_of(name);
    name = reader_until(&qualified, ':');
    if (name.length == 0 || version.length == 0 || version.length > MAX_VERSION / 4)
        return;
    AUTO_BUFFER struct buffer url = {0};
    buffer_put_string(&url, "pkg:deb/debian/");
    put_url_part(&url, name);
    buffer_put_u8(&url, '@');
    put_url_part(&url, version);
    if (name_index_add(&packages->urls, buffer_span(&url), packages->count) != packages->count)
        return;
    packages->count++;
    cJSON *component = json_add(packages->components, NULL, new_component("library", "", NULL));
    json_add_bytes(component, "name", name);
    json_add_bytes(component, "version", version);
    json_add_string(component, "purl", buffer_string(&url));
}

static void read_dpkg_status(struct packages *packages, struct span text)
{
    struct span name = {0};
    bool is_installed = false;
    for (struct reader lines = reader_of(text); !reader_done(&lines);) {
        struct reader line = reader_of(reader_until(&lines, '\n'));
        if (reader_accept(&line, "Package: "))
            name = line.rest;
        else if (reader_accept(&line, "Status: "))
            is_installed = !span_contains(line.rest, "config-files");
        else if (reader_accept(&line, "Version: ") && is_installed)
            add_package(packages, name, line.rest);
    }
}

static struct span read_list(struct contents *contents, const char *path, struct buffer *room)
{
    const struct tree_node *node = tree_find(&contents->tree, contents->tree.root, path);
    if (!node || !S_ISREG(node->mode) ||
        contents_file(contents, node)->bytes.length > MAX_PACKAGE_LIST)
        return (struct span){0};
    return contents_bytes(contents, node, room);
}

static void add_packages(cJSON *components, struct contents *contents)
{
    AUTO(packages_release) struct packages packages = {.components = components};
    AUTO_BUFFER struct buffer status = {0};
    AUTO_BUFFER struct buffer listed = {0};
    read_dpkg_status(&packages, read_list(contents, DPKG_STATUS, &status));
    for (struct reader lines = reader_of(read_list(contents, BASE_PACKAGES, &listed));
         !reader_done(&lines);) {
        struct reader line = reader_of(reader_until(&lines, '\n'));
        struct span name = reader_until(&line, '\t');
        add_package(&packages, name, line.rest);
    }
}

static void add_files(cJSON *components, const struct contents *contents,
                      const struct tree_node *folder, const char *path)
{
    for (size_t i = 0; i < folder->entry_count; i++) {
        const struct tree_node *node = folder->entries[i].node;
        AUTO_FREE char *name = string_format("%s/%s", path, folder->entries[i].name);
        if (S_ISDIR(node->mode))
            add_files(components, contents, node, name);
        if (!S_ISREG(node->mode))
            continue;
        struct digest digest = contents_digest(contents, node);
        json_add(components, NULL, new_component("file", name, &digest));
    }
}

/* Files have the paths that the guest sees. What else is sealed in has its role for a name. */
static bool add_parts(cJSON *components, const struct container *container, struct error *error)
{
    const struct manifest *manifest = &container->manifest;
    for (size_t i = 0; i < manifest->payload_count; i++) {
        const struct payload *payload = &manifest->payloads[i];
        if (payload->role == PAYLOAD_FILE)
            continue;
        json_add(components, NULL,
                 new_component("data", payload_role_name(payload->role), &payload->digest));
    }
    AUTO_CONTENTS struct contents contents = {0};
    if (!contents_add(&contents, container, error))
        return false;
    add_packages(components, &contents);
    add_files(components, &contents, contents.tree.root, "");
    return true;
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

static bool add_base(cJSON *document, cJSON *components, const struct container *agent,
                     const struct container *base, struct error *error)
{
    const struct run_spec *run = &agent->manifest.run;
    struct digest_text reference = digest_name(&run->base_identity);
    cJSON *component = json_add(components, NULL,
                                base ? new_container("platform", base)
                                     : new_component("platform", "", &run->base_identity));
    json_add_string(component, "name", run->base_name);
    json_add_string(component, "bom-ref", reference.text);
    cJSON *dependency = json_add_object(json_add_array(document, "dependencies"), NULL);
    json_add_string(dependency, "ref", digest_name(&agent->image.identity).text);
    json_add_string(json_add_array(dependency, "dependsOn"), NULL, reference.text);
    return !base || add_parts(json_add_array(component, "components"), base, error);
}

bool inventory_put(struct buffer *out, const struct container *agent, const struct container *base,
                   struct error *error)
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
    if (!add_parts(components, agent, error) ||
        (agent->manifest.run.base_name && !add_base(document, components, agent, base, error)))
        return false;
    json_put_readable(out, document);
    return true;
}
