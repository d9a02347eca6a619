#include "tests/rvf/fixture.h"

#include <string.h>

#include "rvf/erofs.h"

struct signing_key fixture_key(uint8_t byte)
{
    uint8_t seed[KEY_SEED_SIZE];
    memset(seed, byte, sizeof seed);
    struct signing_key key;
    key_from_seed(&key, seed);
    return key;
}

struct buffer fixture_bound(const struct signing_key *key, const char *name, const char *note)
{
    struct error error;
    AUTO_TREE struct tree tree = {0};
    AUTO_BUFFER struct buffer root = {0};
    tree_start(&tree);
    INVARIANT(fixture_layer(&root, &tree, &error));

    AUTO_MANIFEST struct manifest manifest = {.name = name, .version = "1.0", .publisher = "acme"};
    manifest.classes.has[CLASS_FILESYSTEM] = true;
    manifest.run.workdir = "/work";
    manifest.run.guest = "micro";
    string_list_add(&manifest.run.entry, "/bin/agent");
    string_list_add(&manifest.run.entry, "");
    string_list_add(&manifest.run.env, "A=b=c");

    const struct {
        enum payload_role role;
        const char *source;
        struct span bytes;
    } payloads[] = {
        {PAYLOAD_ROOT, "root.erofs", buffer_span(&root)},
        {PAYLOAD_FILE, "module.wasm", span_of("\0asm", 4)},
        {PAYLOAD_FILE, "docs/note.txt", span_of_string(note)},
        {PAYLOAD_POLICY, "policy.cedar", span_of_string("// nothing\n")},
    };
    struct writer writer = {.key = key};
    writer_declare(&writer, &manifest.classes);
    for (size_t i = 0; i < COUNT_OF(payloads); i++)
        INVARIANT(writer_put_payload(&writer, &manifest, payloads[i].role, payloads[i].source,
                                     payloads[i].bytes, &error));
    INVARIANT(writer_seal(&writer, &manifest, NULL, &error));
    return writer.file;
}

struct buffer fixture_stock(const struct signing_key *key, const struct class_set *classes,
                            const struct fixture_file *files, size_t count)
{
    AUTO_JSON cJSON *json = json_new_object();
    json_add_string(json, "schema", "rvforge.agent-manifest/1");
    json_add_string(json, "name", "my-agent");
    json_add_string(json, "displayName", "My Agent");
    json_add_string(json, "version", "0.1.0");
    json_add_string(json, "publisher", "Example Publisher");
    json_add_string(json, "license", "MIT");
    json_add_string(json_add_array(json, "runtimeProfiles"), NULL, "wasm");
    class_set_to_json(json, "capabilities", classes);
    cJSON *payloads = json_add_array(json, "payloads");

    struct writer writer = {.key = key};
    writer_declare(&writer, classes);
    for (size_t i = 0; i < count; i++) {
        cJSON *item = json_add_object(payloads, NULL);
        json_add_string(item, "source", files[i].source);
        json_add_u64(item, "bytes", files[i].bytes.length);
        writer_put_segment(&writer, strstr(files[i].source, ".wasm") ? SEGMENT_WASM : SEGMENT_VEC,
                           files[i].bytes);
    }
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(json_put_canonical(&text, json));
    buffer_put_u8(&text, '\n');
    writer_finish(&writer, buffer_span(&text),
                  page_file_id("my-agent", "0.1.0", "Example Publisher"));
    return writer.file;
}

bool fixture_layer(struct buffer *image, const struct tree *tree, struct error *error)
{
    AUTO_EROFS_DRAFT struct erofs_draft draft = {0};
    return erofs_draft(&draft, tree, error) && erofs_pour(&draft, fixture_sink(image), error);
}

static bool append(void *owner, struct span piece, struct error *error)
{
    (void)error;
    buffer_put(owner, piece);
    return true;
}

struct sink fixture_sink(struct buffer *buffer)
{
    return (struct sink){append, buffer};
}
