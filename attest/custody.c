#include "attest/custody.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "attest/finding.h"
#include "attest/receipt.h"
#include "attest/signer.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"
#include "support/text.h"

#define KEPT_FOLDER "custody"

void custody_release(struct custody *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        json_release(&chain->links[i].payload);
    free(chain->links);
    buffer_release(&chain->text);
    *chain = (struct custody){0};
}

static const char *step_of(const struct custody_link *link)
{
    return json_get_string(link->payload, "step");
}

static bool read_link(struct span line, bool on_trust, struct custody_link *link,
                      struct error *error)
{
    if (line.length > RECEIPT_MAX_LINE)
        return fail_invalid(error, "it is longer than a receipt can be");
    AUTO_JSON cJSON *claimed = receipt_peek(line, error);
    if (!claimed)
        return false;
    struct public_key key;
    if (!text_from_hex(span_of_string(json_get_text(claimed, "public_key")), key.bytes, KEY_SIZE) ||
        (!on_trust && !json_string_is(claimed, "issuer_id", key_issuer_id(&key).text)))
        return fail_invalid(error, "it does not carry its signer's key");
    link->digest = digest_of(line);
    link->signer = key;
    link->payload = on_trust ? TAKE(claimed) : receipt_verify(line, KEY_LIST_OF(&key), &key, error);
    return link->payload != NULL;
}

static bool check_form(const cJSON *payload, struct digest *artifact, struct error *error)
{
    uint64_t version;
    uint64_t issued;
    if (!json_string_is(payload, "type", RECEIPT_CUSTODY) ||
        !json_get_u64(payload, "custody_version", &version))
        return fail_invalid(error, "it is not a receipt of custody");
    if (version != CUSTODY_VERSION)
        return fail_undecidable(error, "it is of version %" PRIu64 "; use a later rvm", version);
    return (json_get_string(payload, "step") && json_get_string(payload, "outcome") &&
            json_get_string(payload, "role") &&
            clock_parse_timestamp(json_get_string(payload, "issued_at"), &issued) &&
            digest_parse_name(json_get_string(payload, "artifact"), artifact)) ||
           fail_invalid(error, "it lacks a step, an outcome, a role, a time or an artifact");
}

static bool check_place(const struct custody *chain, const cJSON *payload, struct error *error)
{
    uint64_t seq;
    if (!json_get_u64(payload, "seq", &seq))
        return fail_invalid(error, "link %zu has no seq", chain->count + 1);
    if (seq != chain->count)
        return fail_invalid(error, "link %zu is missing: link %" PRIu64 " stands in its place",
                            chain->count + 1, seq + 1);
    if (chain->count == 0)
        return true;
    const struct custody_link *last = &chain->links[chain->count - 1];
    return json_string_is(payload, "previousReceiptHash", digest_name(&last->digest).text) ||
           fail_invalid(error, "link %zu (%.40s) is not the one that link %zu followed",
                        chain->count, step_of(last), chain->count + 1);
}

static bool add_link(struct custody *chain, struct span line, bool on_trust,
                     const struct digest *artifact, struct error *error)
{
    struct custody_link link = {0};
    struct digest named;
    bool is_read = read_link(line, on_trust, &link, error);
    AUTO_JSON cJSON *payload = link.payload;
    if (!is_read || !check_form(payload, &named, error))
        return fail_within(error, "link %zu", chain->count + 1);
    if (artifact && !digest_equal(artifact, &named))
        return fail_invalid(error, "link %zu is about another container, %s", chain->count + 1,
                            digest_name(&named).text);
    if (!check_place(chain, payload, error))
        return false;
    link.payload = TAKE(payload);
    chain->artifact = named;
    chain->links = memory_grow(chain->links, chain->count, sizeof link);
    chain->links[chain->count++] = link;
    buffer_put(&chain->text, line);
    buffer_put_u8(&chain->text, '\n');
    return true;
}

static bool add_links(struct custody *chain, struct span text, bool skims,
                      const struct digest *artifact, struct error *error)
{
    for (struct reader lines = reader_of(text); !reader_done(&lines);) {
        struct span line;
        if (!reader_take_line(&lines, &line))
            return fail_invalid(error, "link %zu is cut short", chain->count + 1);
        if (!add_link(chain, line, skims && !reader_done(&lines),
                      chain->count ? &chain->artifact : artifact, error))
            return false;
    }
    return true;
}

bool custody_parse(struct custody *chain, struct span text, const struct digest *artifact,
                   struct error *error)
{
    return add_links(chain, text, false, artifact, error);
}

bool custody_skim(struct custody *chain, struct span text, const struct digest *artifact,
                  struct error *error)
{
    return add_links(chain, text, true, artifact, error);
}

bool custody_check_publisher(const struct custody *chain, const struct key_list *keys,
                             struct error *error)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct custody_link *link = &chain->links[i];
        if (json_string_is(link->payload, "role", CUSTODY_PUBLISHER) &&
            !key_list_has(keys, &link->signer))
            return fail_invalid(error,
                                "link %zu (%.40s) poses as the publisher's, but %s signed it",
                                i + 1, step_of(link), key_id(&link->signer).text);
    }
    return true;
}

static bool is_trusted(const struct custody_link *link, const struct key_list *keys)
{
    struct error untrusted;
    uint64_t issued;
    return key_list_has(keys, &link->signer) &&
           clock_parse_timestamp(json_get_string(link->payload, "issued_at"), &issued) &&
           signer_check_term(keys, &link->signer, issued, SIGNER_BEGINS, &untrusted);
}

size_t custody_vouched(const struct custody *chain, const struct key_list *keys)
{
    size_t count = chain->count;
    while (count > 0 && !is_trusted(&chain->links[count - 1], keys))
        count--;
    return count;
}

cJSON *custody_new_head(const struct custody *chain)
{
    INVARIANT(chain->count > 0);
    cJSON *head = json_new_object();
    json_add_u64(head, "links", chain->count);
    json_add_string(head, "head", digest_name(&chain->links[chain->count - 1].digest).text);
    return head;
}

bool custody_check_head(const struct custody *chain, const cJSON *head, bool may_go_on,
                        struct error *error)
{
    uint64_t count;
    struct digest last;
    if (!json_get_u64(head, "links", &count) || count == 0 ||
        !digest_parse_name(json_get_string(head, "head"), &last))
        return fail_invalid(error, "its signed head is malformed");
    if (chain->count < count)
        return fail_invalid(error, "link %zu is missing: the signed head is link %" PRIu64,
                            chain->count + 1, count);
    if (!digest_equal(&chain->links[count - 1].digest, &last))
        return fail_invalid(error, "link %" PRIu64 " (%.40s) is not the signed head", count,
                            step_of(&chain->links[count - 1]));
    return may_go_on || chain->count == count ||
           fail_invalid(error, "link %" PRIu64 " (%.40s) was added after the signed head",
                        count + 1, step_of(&chain->links[count]));
}

bool custody_check_launched(struct custody *chain, struct span text, const cJSON *launch,
                            struct error *error)
{
    struct digest artifact;
    if (!digest_parse_name(json_get_string(launch, "artifact"), &artifact))
        return fail_invalid(error, "the launch names no container");
    if (!custody_parse(chain, text, &artifact, error) ||
        !custody_check_head(chain, json_get(launch, "custody"), false, error))
        return false;
    /* The launch gives its publisher's id, not its key. */
    const char *publisher = json_get_string(json_get(launch, "agent"), "publisher");
    AUTO_KEY_LIST struct key_list keys = {0};
    for (size_t i = 0; publisher && i < chain->count; i++) {
        if (strcmp(key_id(&chain->links[i].signer).text, publisher) == 0)
            key_list_add(&keys, &chain->links[i].signer);
    }
    return !publisher || custody_check_publisher(chain, &keys, error);
}

char *custody_kept_path(const struct digest *artifact, struct error *error)
{
    AUTO_FREE char *name = string_format(KEPT_FOLDER "/%s.jsonl", digest_hex(artifact).text);
    return home_path(name, error);
}

bool custody_read(const char *file, struct buffer *text, struct error *error)
{
    /* It may have come with a download, and be a pipe. */
    AUTO_FD int fd = open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ||
               fail_errno(error, "cannot open %s", file);
    return file_read_fd(fd, file, CUSTODY_MAX_SIZE, text, error);
}

bool custody_find(const char *path, const struct digest *artifact, struct buffer *text,
                  struct error *error)
{
    AUTO_FREE char *beside = string_format("%s" CUSTODY_SUFFIX, path);
    if (!custody_read(beside, text, error))
        return false;
    struct error none_kept;
    AUTO_FREE char *kept_path = custody_kept_path(artifact, &none_kept);
    AUTO_BUFFER struct buffer kept = {0};
    if (kept_path && custody_read(kept_path, &kept, &none_kept) &&
        custody_goes_on_from(buffer_span(&kept), buffer_span(text))) {
        buffer_release(text);
        *text = TAKE(kept);
    }
    return true;
}
