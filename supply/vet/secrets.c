/* Looks for credentials by their well-known shapes and names. It never repeats one. */
#include <ctype.h>
#include <fnmatch.h>

#include "supply/vet/vetting.h"
#include "support/text.h"

#define PRIVATE_KEY "a private key"
#define MIN_PASSWORD 8
#define MIN_KEY_LINE 60 /* of base64. A program that only knows the heading has no such line */
#define MAX_KEY_HEADERS 200
#define MAX_SETTINGS_FILE (64 * KIB)

static int is_word_byte(int byte)
{
    return isalnum(byte) || byte == '_' || byte == '-';
}

static int is_base64_byte(int byte)
{
    return isalnum(byte) || byte == '+' || byte == '/';
}

static int is_capital_or_digit(int byte)
{
    return isupper(byte) || isdigit(byte);
}

/* A token is its prefix, then from `shortest` to `longest` bytes that belong. */
static const struct shape {
    const char *prefix;
    int (*belongs)(int); /* NULL for the body of a PEM block */
    size_t shortest;
    size_t longest;
    const char *kind;
} shapes[] = {
    {"PRIVATE KEY-----", NULL, 0, 0, PRIVATE_KEY},
    {"PRIVATE KEY BLOCK-----", NULL, 0, 0, PRIVATE_KEY},
    {KEY_PRIVATE_OPENING, is_base64_byte, 40, 48, PRIVATE_KEY},
    {"AKIA", is_capital_or_digit, 16, 16, "an AWS access key"},
    {"ghp_", isalnum, 36, 36, "a GitHub token"},
    {"gho_", isalnum, 36, 36, "a GitHub token"},
    {"github_pat_", is_word_byte, 60, 255, "a GitHub token"},
    {"glpat-", is_word_byte, 20, 255, "a GitLab token"},
    {"sk-ant-", is_word_byte, 32, 255, "an Anthropic API key"},
    {"sk-proj-", is_word_byte, 32, 255, "an OpenAI API key"},
    {"sk_live_", isalnum, 24, 255, "a Stripe key"},
    {"xoxb-", is_word_byte, 24, 255, "a Slack token"},
    {"xoxp-", is_word_byte, 24, 255, "a Slack token"},
    {"AIza", is_word_byte, 35, 35, "a Google API key"},
    {"npm_", isalnum, 36, 36, "an npm token"},
};

/* One pass over `whole`, which comes in pieces so that little of it is resident. */
struct scan {
    struct span whole;
    const char *found;
};

static struct span at_most(struct span text, size_t length)
{
    return span_of(text.data, size_min(text.length, length));
}

static bool is_placeholder(struct span value)
{
    return span_contains(value, "EXAMPLE") || span_contains(value, "xxxx") ||
           span_contains(value, "XXXX");
}

/* A line break, perhaps escaped, then perhaps headers, and then a full line of base64. */
static bool is_key_body(struct span after)
{
    struct reader rest = reader_of(at_most(after, MAX_KEY_HEADERS + MIN_KEY_LINE));
    int first = reader_peek(&rest);
    if (first != '\n' && first != '\r' && first != '\\')
        return false;
    while (!reader_done(&rest) && reader_u8(&rest) != '\0') {
        if (reader_take_while(&rest, is_base64_byte).length >= MIN_KEY_LINE)
            return true;
    }
    return false;
}

static bool has_shape(const struct shape *shape, struct span whole, size_t at)
{
    struct reader rest = reader_of(whole);
    reader_take(&rest, at);
    if (!reader_accept(&rest, shape->prefix))
        return false;
    if (!shape->belongs)
        return is_key_body(rest.rest);
    rest.rest = at_most(rest.rest, shape->longest + 1);
    struct span body = reader_take_while(&rest, shape->belongs);
    bool stands_alone = (at == 0 || !isalnum(whole.data[at - 1])) && !isalnum(reader_peek(&rest));
    return stands_alone && body.length >= shape->shortest && body.length <= shape->longest &&
           !is_placeholder(body);
}

static size_t pair_at(const void *bytes)
{
    uint16_t pair;
    memcpy(&pair, bytes, sizeof pair);
    return pair;
}

/* A model may be many GiB, so one look at each pair of bytes passes over nearly all of it. */
static const bool *prefix_starts(void)
{
    static bool starts[UINT16_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        starts[pair_at(shapes[i].prefix)] = true;
    return starts;
}

static bool scan_piece(void *owner, struct span piece, struct error *error)
{
    struct scan *scan = owner;
    const struct span whole = scan->whole;
    const bool *starts = prefix_starts();
    (void)error;
    size_t start = (size_t)(piece.data - whole.data);
    size_t end = scan->found ? start : size_min(start + piece.length, whole.length - 1);
    for (size_t at = start; at < end; at++) {
        if (!starts[pair_at(&whole.data[at])])
            continue;
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            if (has_shape(&shapes[i], whole, at)) {
                scan->found = shapes[i].kind;
                return true;
            }
        }
    }
    return true;
}

/* `image` is where `bytes` lie, or NULL. */
static const char *find_token(const struct image *image, struct span bytes)
{
    struct scan scan = {.whole = bytes};
    struct sink sink = {scan_piece, &scan};
    struct error never;
    INVARIANT(image ? image_pour(image, bytes, sink, &never) : sink_put(sink, bytes, &never));
    return scan.found;
}

static bool matches_any(const char *name, const char *const *patterns, size_t count, int flags)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, flags) == 0)
            return true;
    }
    return false;
}

/*
 * NAME=VALUE, where the name says that it is a secret and the value is neither path nor variable.
 */
static bool sets_secret(struct span line)
{
    static const char *const names[] = {"*secret",     "*token",      "*password",
                                        "*passwd",     "*api_key",    "*apikey",
                                        "*access_key", "*secret_key", "*private_key"};
    struct reader rest = reader_of(text_trim(line));
    AUTO_FREE char *name = span_to_string(text_trim(reader_until(&rest, '=')));
    struct reader value = reader_of(text_trim(rest.rest));
    (void)(reader_accept(&value, "\"") || reader_accept(&value, "'"));
    return name && *name != '#' && matches_any(name, names, COUNT_OF(names), FNM_CASEFOLD) &&
           value.rest.length >= MIN_PASSWORD && !strchr("$/<", reader_peek(&value)) &&
           !is_placeholder(value.rest);
}

/* What is known of a file, so that it is read once however many names it has. */
struct file_verdict {
    const char *token; /* NULL until it is read, and "" if it has none */
    bool is_clean_as_settings;
};

static const char *judge_by_name(const char *path, struct span bytes, struct file_verdict *verdict)
{
    static const char *const stores[] = {"*/.netrc", "*/.git-credentials", "*/.pgpass"};
    static const char *const settings[] = {"*/.env",   "*/.env.*",  "*/*.env",
                                           "*/.npmrc", "*/.pypirc", "*/.aws/credentials"};
    static const char *const examples[] = {"*.example", "*.sample", "*.template"};
    if (bytes.length > 0 && matches_any(path, stores, COUNT_OF(stores), 0))
        return "stored passwords";
    if (verdict->is_clean_as_settings || !matches_any(path, settings, COUNT_OF(settings), 0) ||
        matches_any(path, examples, COUNT_OF(examples), 0))
        return NULL;
    for (struct reader lines = reader_of(at_most(bytes, MAX_SETTINGS_FILE));
         !reader_done(&lines);) {
        if (sets_secret(reader_until(&lines, '\n')))
            return verdict->token = "a password or a token";
    }
    verdict->is_clean_as_settings = true;
    return NULL;
}

static void report(struct vetting *vetting, const char *place, const char *kind)
{
    const struct string_list *allowed = &vetting->settings->allowed_secrets;
    struct probe *check = &vetting->checks[PROBE_SECRETS];
    /* Debian's curl, git and wget bring this library, and its keys are published. */
    if (kind && strcmp(kind, PRIVATE_KEY) == 0 && fnmatch("*/libgnutls.so.*", place, 0) == 0)
        probe_note(check, "%s holds the keys of its own self-test", place);
    else if (kind && matches_any(place, allowed->items, allowed->count, 0))
        probe_note(check, "%s holds %s, which was allowed", place, kind);
    else if (kind)
        probe_fail(check, "%s holds %s", place, kind);
}

struct walk {
    struct vetting *vetting;
    const struct contents *contents;
    struct buffer path;
    struct file_verdict *verdicts; /* by the node's number */
    size_t file_count;
};

static void scan_file(struct walk *walk, const struct tree_node *node)
{
    const struct contents_file *file = contents_file(walk->contents, node);
    struct file_verdict *verdict = &walk->verdicts[node->number];
    if (!verdict->token) {
        AUTO_BUFFER struct buffer room = {0};
        struct span bytes = contents_bytes(walk->contents, node, &room);
        verdict->token = find_token(room.length ? NULL : file->image, bytes) ?: "";
        walk->file_count++;
    }
    const char *path = buffer_string(&walk->path);
    report(walk->vetting, path,
           *verdict->token ? verdict->token : judge_by_name(path, file->bytes, verdict));
}

static void scan_folder(struct walk *walk, const struct tree_node *folder)
{
    size_t length = walk->path.length;
    for (size_t i = 0; i < folder->entry_count; i++) {
        const struct tree_node *node = folder->entries[i].node;
        buffer_put_format(&walk->path, "/%s", folder->entries[i].name);
        if (S_ISREG(node->mode))
            scan_file(walk, node);
        scan_folder(walk, node);
        buffer_truncate(&walk->path, length);
    }
}

static void scan_manifest(struct vetting *vetting)
{
    const struct container *agent = &vetting->plan.agent;
    const struct string_list *variables = &agent->manifest.run.env;
    for (size_t i = 0; i < variables->count; i++) {
        const char *variable = variables->items[i];
        AUTO_FREE char *place = string_format("env:%.*s", (int)strcspn(variable, "="), variable);
        struct span text = span_of_string(variable);
        report(vetting, place,
               find_token(NULL, text)
                   ?: sets_secret(text) ? "a password or a token"
                                        : NULL);
    }
    AUTO_JSON cJSON *rest = json_copy_object(agent->manifest.json);
    AUTO_BUFFER struct buffer text = {0};
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_GetObjectItemCaseSensitive(rest, "run"), "env");
    json_put_compact(&text, rest);
    report(vetting, "manifest", find_token(NULL, buffer_span(&text)));
}

void vet_secrets(struct vetting *vetting, const struct contents *own)
{
    static const enum payload_role roles[] = {PAYLOAD_POLICY, PAYLOAD_STATE};
    const struct container *agent = &vetting->plan.agent;
    AUTO_FREE struct file_verdict *verdicts = memory_new(own->tree.node_count, sizeof *verdicts);
    struct walk walk = {.vetting = vetting, .contents = own, .verdicts = verdicts};
    scan_folder(&walk, own->tree.root);
    buffer_release(&walk.path);
    scan_manifest(vetting);
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const struct payload *payload = manifest_payload(&agent->manifest, roles[i]);
        if (payload)
            report(vetting, payload_role_name(roles[i]),
                   find_token(&agent->image, container_bytes(agent, payload)));
    }
    probe_pass(&vetting->checks[PROBE_SECRETS],
               "none of a known shape in its manifest or its files (%zu)", walk.file_count);
}
