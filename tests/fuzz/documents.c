#include <stdlib.h>

#include "crypto/base64.h"
#include "crypto/host_key.h"
#include "crypto/key_record.h"
#include "guard/hooks/allowlist.h"
#include "guard/host_policy.h"
#include "guard/setup/json_text.h"
#include "partition/options.h"
#include "rvf/project.h"
#include "rvf/trust.h"
#include "support/clock.h"
#include "support/json_equal.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/parts.h"

static struct error error;
static const char *home, *path;

static void read_public_keys(struct span text)
{
    AUTO_KEY_LIST struct key_list list = {0}, again = {0};
    if (!key_list_parse(&list, text, &error))
        return;
    INVARIANT(list.count > 0);
    AUTO_JSON cJSON *jwks = key_list_to_jwks(&list);
    AUTO_BUFFER struct buffer written = {0};
    json_put_compact(&written, jwks);
    FUZZ_OK(key_list_parse(&again, buffer_span(&written), &error), &error);
    INVARIANT(again.count == list.count && again.tpm_count == list.tpm_count);
    for (size_t i = 0; i < list.count; i++)
        INVARIANT(!key_list_term(&again, &list.keys[i]).revoked ==
                  !key_list_term(&list, &list.keys[i]).revoked);
}

/* Each of them ignores the others' members, so one text can be all of these files at once. */
static void read_state_files(struct span text)
{
    static const char *const names[] = {HOST_KEY_FILE, "trust.json", "allowlist.json",
                                        "packs.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        forge_file(home, names[i], text);
    AUTO_HOST_KEYS struct host_keys keys = {0};
    AUTO_TRUST struct trust_store store = {0};
    AUTO_ALLOWLIST struct allowlist allowlist = {0};
    AUTO_JSON cJSON *switches = host_packs_read(&error);
    (void)!host_keys_load(&keys, &error);
    if (trust_read(&store, &error) && store.count > 0)
        (void)!trust_check(&store, &store.entries[0].key,
                           &(struct manifest){.name = "agent", .publisher = "acme"}, &error);
    if (!allowlist_load(&allowlist, &error))
        return;
    for (const cJSON *entry = allowlist_entries(&allowlist)->child; entry; entry = entry->next) {
        free(allowlist_describe(entry));
        allowlist_has_expired(entry);
    }
}

static void read_config(struct span text)
{
    fuzz_write(path, text);
    AUTO_SETTINGS struct settings config = {0}, flags = {0};
    /* An env-file could be any of this machine's. */
    if (!settings_read_config(&config, path, &error) || config.values[OPTION_ENV_FILE].count > 0)
        return;
    AUTO_RUN_OPTIONS struct run_options options = {0};
    settings_add(&flags, OPTION_CONFIG, path);
    (void)!options_resolve(&options, &flags, &error);
}

static void read_environment(struct span text)
{
    fuzz_write(path, text);
    AUTO_ENVIRONMENT struct environment environment = {0};
    if (!environment_read_file(&environment, path, &error))
        return;
    for (size_t i = 0; i < environment.count; i++) {
        struct span name = environment_name(environment.items[i]);
        INVARIANT(name.length > 0 && environment.items[i][name.length] == '=');
        INVARIANT(i == 0 || !span_equal(name, environment_name(environment.items[i - 1])));
    }
}

static void read_project(struct span text)
{
    fuzz_write(path, text);
    AUTO_PROJECT struct project project = {0};
    if (project_read(&project, path, &error))
        INVARIANT(project.name && project.version && project.publisher);
}

static bool find_last(const struct json_text *json, struct json_place *last)
{
    bool any = false;
    for (struct json_place child = {0}; json_text_next(json, json_text_root(json), &child);) {
        cJSON_Delete(json_text_value(json, child));
        *last = child;
        any = true;
    }
    return any;
}

/* `rvm setup` adds to another program's settings, and must be able to leave them as they were. */
static void edit_settings(struct span text)
{
    AUTO_JSON_TEXT struct json_text json = {0};
    buffer_put(&json.text, text);
    if (!json_text_check(&json, &error))
        return;
    struct json_place last;
    int kind = json_text_kind(&json, json_text_root(&json));
    if (kind != '[' && (kind != '{' || json_text_member(&json, json_text_root(&json), "a", &last)))
        return;
    AUTO_JSON cJSON *before = json_text_value(&json, json_text_root(&json));
    AUTO_JSON cJSON *added = json_new_object();
    json_add_string(added, "command", "rvm hook");
    bool moved = json_text_append(&json, json_text_root(&json), kind == '{' ? "a" : NULL, added);
    INVARIANT(find_last(&json, &last));
    AUTO_JSON cJSON *found = json_text_value(&json, last);
    INVARIANT(json_equal(found, added));

    json_text_remove(&json, json_text_root(&json), last, moved);
    AUTO_JSON cJSON *after = json_text_value(&json, json_text_root(&json));
    INVARIANT(json_equal(before, after));
}

static const struct fuzz_part parts[] = {
    {'k', read_public_keys}, {'s', read_state_files}, {'c', read_config},
    {'e', read_environment}, {'p', read_project},     {'x', edit_settings},
};

static void seed_json(char tag, const cJSON *json)
{
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, json);
    fuzz_seed_part(tag, buffer_span(&text));
}

static void seed_keys(const struct signing_key *host)
{
    const struct public_key *key = &host->public_key;
    AUTO_KEY_LIST struct key_list list = {0};
    key_list_add_with_term(&list, key, (struct key_term){SECOND, 2 * SECOND, 3 * SECOND});
    key_list_add_tpm(&list, &(struct p256_key){0});
    AUTO_JSON cJSON *jwks = key_list_to_jwks(&list);
    AUTO_FREE char *base64 = base64_string(span_of(key->bytes, KEY_SIZE), BASE64_PADDED);
    seed_json('k', jwks);
    fuzz_seed_text('k', key_hex(key).text);
    fuzz_seed_text('k', harness_path("-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA%s\n"
                                     "-----END PUBLIC KEY-----\n",
                                     base64));

    AUTO_JSON cJSON *file = secret_json_read(harness_path("%s/" HOST_KEY_FILE, home), &error);
    seed_json('s', file);
    seed_json('k', json_get(file, "keys")->child);
    fuzz_seed_text('s', harness_path("{\"version\":1,\"publishers\":[{\"name\":\"acme\","
                                     "\"key\":\"%s\",\"for\":[\"acme/*\"]}]}",
                                     key_hex(key).text));
}

void documents_start(const char *state_folder, const struct signing_key *host)
{
    home = state_folder;
    path = harness_path("%s/document", home);
    seed_keys(host);
    fuzz_seed_text('s', "{\"version\":1,\"packs\":{\"git\":false},\"entries\":[{\"id\":\"a\","
                        "\"rule\":\"git.push\",\"folder\":\"/a\",\"reason\":\"b\","
                        "\"expires_at\":\"2030-01-31T12:00:00Z\"}]}");
    fuzz_seed_text('c',
                   "{\"memory\":\"64M\",\"cpus\":2,\"timeout\":1.5,\"env\":{\"A\":\"b\"},"
                   "\"quota\":{\"actions\":\"9/s\"},\"user\":\"1:a\",\"tty\":true,\"mcp\":{}}");
    fuzz_seed_text('c', "{\"libvirt\":\"qemu:///session\",\"backend\":\"qemu-kvm\",\"name\":\"a\","
                        "\"waive\":[\"landlock\"],\"nonce\":\"12345678\",\"log-size\":\"1M\"}");
    fuzz_seed_text('e', "# a\nexport A=b # c\nB='x\ny'\r\nC=\"\\n\\\"$A\"\n");
    fuzz_seed_text('x', "// a\n{\n\t\"hooks\": [1, /* b */ {},],\r\n\t\"c\": \"//\", // d\n}\n");
    fuzz_seed_text('x', "[ ]");
    fuzz_seed_text('p',
                   "{\"schemaVersion\":1,\"capabilities\":{\"defaultPolicy\":\"deny\","
                   "\"requests\":[{\"class\":\"network\",\"scope\":\"a\",\"rationale\":\"\"}]}}");
    AUTO_BUFFER struct buffer project = {0};
    project_put_new(&project, PROJECT_KEY_FILE);
    fuzz_seed_part('p', buffer_span(&project));
}

void documents_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
