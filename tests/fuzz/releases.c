#include "attest/tlog/appender.h"
#include "crypto/base64.h"
#include "supply/bundle/provenance.h"
#include "supply/dsse.h"
#include "supply/pointer.h"
#include "supply/registry/log.h"
#include "supply/registry/name.h"
#include "supply/registry/object.h"
#include "supply/registry/stock.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/parts.h"

#define ORIGIN "rvm/registry/fuzz"
#define POINTER_TYPE "application/vnd.rvm.pointer+json"
#define MAX_ENTRIES 4
#define SOME_DIGEST "\"sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\""

static struct error error;
static const struct signing_key *key;
static struct source registry;
static const char *tiles_folder, *pointer_path;

static int sign_of(int order)
{
    return (order > 0) - (order < 0);
}

/* "The latest" must not depend on the order in which versions were released. */
static void read_names(struct span pieces)
{
    struct reader rest = reader_of(pieces);
    AUTO_FREE char *a = fuzz_take_string(&rest), *b = fuzz_take_string(&rest),
                   *c = fuzz_take_string(&rest);
    AUTO_REFERENCE struct reference reference = {0};
    (void)!reference_parse(&reference, a, &error);
    if (!name_check("a/b", a, &error) || !name_check("a/b", b, &error) ||
        !name_check("a/b", c, &error))
        return;
    INVARIANT(sign_of(version_compare(a, b)) == -sign_of(version_compare(b, a)));
    if (version_compare(a, b) <= 0 && version_compare(b, c) <= 0)
        INVARIANT(version_compare(a, c) <= 0);
}

/* Each line is an entry, which is signed in its place. */
static void read_log(struct span lines)
{
    forge_empty(tiles_folder);
    struct log_reading log = {0};
    struct checkpoint head = appender_empty_head();
    AUTO_APPENDER struct appender appender = {0};
    FUZZ_OK(appender_open(&appender, tiles_folder, &head, &error), &error);
    for (struct reader rest = reader_of(lines); !reader_done(&rest) && head.size < MAX_ENTRIES;) {
        AUTO_JSON cJSON *entry = forge_parse(reader_until(&rest, '\n'));
        AUTO_BUFFER struct buffer text = {0};
        if (!entry)
            return;
        json_add_string(entry, "origin", ORIGIN);
        json_add(entry, "follows", head_to_json(&head));
        object_add_key(entry, &key->public_key);
        object_sign(entry, key);
        json_put_compact(&text, entry);
        if (text.length > TILES_MAX_ENTRY)
            return;
        FUZZ_OK(appender_add(&appender, buffer_span(&text), &error) &&
                    log_reading_add(&log, buffer_span(&text), &error),
                &error);
        head = checkpoint_of(&log.tree);
    }
    AUTO_BUFFER struct buffer note = {0};
    FUZZ_OK(appender_commit(&appender, ORIGIN, key, &note, &error), &error);

    /* Whatever one publisher signs, the log stays readable for the others. */
    AUTO_CATALOG struct catalog catalog = {.source = &registry, .deadline = UINT64_MAX};
    FUZZ_OK(log_read(&catalog, &error) || head.size == 0, &error);
}

/* In an object, a BLANK names the one before it. */
static struct digest store_object(cJSON *object, const struct digest *previous)
{
    AUTO_FREE char *public_key =
        base64_string(span_of(key->public_key.bytes, KEY_SIZE), BASE64_PADDED);
    forge_member(cJSON_GetArrayItem(json_get(object, "publicKeys"), 0), "publicKey", public_key);
    forge_member(json_get(object, "package"), "publisherId", digest_name(previous).text);
    forge_member(object, "subject", digest_name(previous).text);
    struct digest id = object_sign(object, key);
    struct digest_text hex = digest_hex(&id);
    AUTO_FREE char *name = string_format("objects/sha256/%.2s/%s.json", hex.text, hex.text);
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, object);
    forge_file(registry.place, name, buffer_span(&text));
    return id;
}

/* Each line is an object of rvforge's. */
static void read_stock(struct span lines)
{
    forge_empty(registry.place);
    struct log_reading log = {0};
    struct digest id = {0};
    AUTO_BUFFER struct buffer entries = {0}, text = {0};
    for (struct reader rest = reader_of(lines);
         !reader_done(&rest) && log.tree.size < MAX_ENTRIES;) {
        AUTO_JSON cJSON *object = forge_parse(reader_until(&rest, '\n'));
        if (!object)
            return;
        id = store_object(object, &id);
        AUTO_JSON cJSON *entry = json_new_object();
        json_add_u64(entry, "index", log.tree.size);
        json_add_string(entry, "object", digest_name(&id).text);
        json_add_string(entry, "objectType", json_get_string(object, "type"));
        json_add_string(entry, "timestamp", "now");
        buffer_truncate(&text, 0);
        json_put_normal(&text, entry);
        FUZZ_OK(log_reading_add(&log, buffer_span(&text), &error), &error);
        json_add_integer(entry, "schemaVersion", OBJECT_VERSION);
        json_put_compact(&entries, entry);
        buffer_put_u8(&entries, '\n');
    }
    struct checkpoint head = checkpoint_of(&log.tree);
    AUTO_JSON cJSON *json = head_to_json(&head);
    json_add_integer(json, "schemaVersion", OBJECT_VERSION);
    buffer_truncate(&text, 0);
    json_put_compact(&text, json);
    forge_file(registry.place, "log/tree-head.json", buffer_span(&text));
    forge_file(registry.place, "log/entries.jsonl", buffer_span(&entries));
    AUTO_CATALOG struct catalog catalog = {.source = &registry, .deadline = UINT64_MAX};
    (void)!stock_read(&catalog, &error);
}

/* A document that is not yet in an envelope is put in one. */
static void read_envelope(struct span text)
{
    AUTO_JSON cJSON *document = forge_parse(text);
    AUTO_BUFFER struct buffer envelope = {0};
    forge_member(document, "public_key", key_hex(&key->public_key).text);
    if (document && !json_get(document, "payload"))
        dsse_put(&envelope,
                 json_get(document, "_type") ? "application/vnd.in-toto+json" : POINTER_TYPE,
                 document, key);
    else
        buffer_put(&envelope, text);
    fuzz_write(pointer_path, buffer_span(&envelope));
    AUTO_POINTER struct pointer pointer = {0};
    AUTO_PROVENANCE struct provenance provenance = {0};
    (void)!pointer_read(&pointer, pointer_path, &error);
    (void)!provenance_read(&provenance, registry.place, basename(pointer_path),
                           KEY_LIST_OF(&key->public_key), &error);
}

static const struct fuzz_part parts[] = {
    {'n', read_names}, {'l', read_log}, {'r', read_stock}, {'d', read_envelope}};

void releases_start(const struct signing_key *publisher)
{
    key = publisher;
    registry.place = (char *)harness_scratch();
    tiles_folder = harness_path("%s/" LOG_FOLDER, registry.place);
    pointer_path = harness_path("%s/envelope", registry.place);

    fuzz_seed_text('n', "1.2.0-rc.9" FUZZ_BREAK "1.2.0-rc.10+a" FUZZ_BREAK "1.2.0");
    fuzz_seed_text('n', "acme/agent@v1");
    fuzz_seed_text('l', "{\"schemaVersion\":1,\"type\":\"rvm:release\",\"name\":\"a/b\","
                        "\"version\":\"1\",\"container\":{\"size\":1,\"digest\":" SOME_DIGEST "},"
                        "\"custody\":{\"size\":1,\"digest\":" SOME_DIGEST "}}\n"
                        "{\"schemaVersion\":1,\"type\":\"rvm:revocation\",\"reason\":\"a\","
                        "\"container\":" SOME_DIGEST "}");
    fuzz_seed_text('r', "{\"schemaVersion\":1,\"type\":\"publisher\",\"displayName\":\"a\","
                        "\"publicKeys\":[{\"publicKey\":\"@\",\"revokedAt\":null}]}\n"
                        "{\"schemaVersion\":1,\"type\":\"release\",\"version\":\"1\",\"rvfSize\":1,"
                        "\"package\":{\"name\":\"b\",\"publisherId\":\"@\"},"
                        "\"rvfIdentity\":" SOME_DIGEST "}\n"
                        "{\"schemaVersion\":1,\"type\":\"revocation\",\"subject\":\"@\"}");
    fuzz_seed_text('d', "{\"pointer_version\":1,\"public_key\":\"@\",\"name\":\"b\","
                        "\"publisher\":\"a\",\"identity\":" SOME_DIGEST "}");
    fuzz_seed_text('d', "{\"_type\":\"https://in-toto.io/Statement/v1\",\"subject\":[],"
                        "\"predicateType\":\"https://slsa.dev/provenance/v1\",\"predicate\":"
                        "{\"buildDefinition\":{\"buildType\":\"urn:rvm:build:1\","
                        "\"externalParameters\":{\"container\":\"a\",\"identity\":" SOME_DIGEST "},"
                        "\"internalParameters\":{\"archives\":[{}],\"contents\":{}}}}}");
    AUTO_JSON cJSON *empty = json_new_object();
    AUTO_BUFFER struct buffer envelope = {0};
    dsse_put(&envelope, POINTER_TYPE, empty, key);
    fuzz_seed_part('d', buffer_span(&envelope));
}

void releases_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
