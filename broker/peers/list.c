#include "broker/peers/list.h"

#include <inttypes.h>

#include "broker/peers/errand.h"
#include "broker/peers/share.h"
#include "guest/abi/peers.h"
#include "support/text.h"

#define ID_WIDTH ((int)sizeof(struct capability_id) - 1)
#define MILLISECONDS_A_SECOND (SECOND / MILLISECOND)

static void add_share(cJSON *entries, const struct share *share)
{
    cJSON *entry = json_add_object(entries, NULL);
    terms_add(entry, &share->terms.id, &share->capability);
    json_add_string(entry, share->role == SHARE_HELD ? "from" : "to", share->peer.name);
    if (share->capability.parent)
        json_add_string(entry, "source_id",
                        shares_id_of(share->peers, share->capability.parent).text);
}

static cJSON *list_live(const struct peers *peers)
{
    cJSON *list = json_new_object();
    cJSON *entries = json_add_array(list, "capabilities");
    const struct gate *gate = peers->broker->gate;
    for (size_t i = 0; i < gate->capability_count; i++) {
        struct capability_id id = capability_id_of_grant(i);
        if (capability_is_live(&gate->capabilities[i]))
            terms_add(json_add_object(entries, NULL), &id, &gate->capabilities[i]);
    }
    for (const struct share *each = peers->shares; each; each = each->next) {
        if (share_is_live(each))
            add_share(entries, each);
    }
    return list;
}

static void put_member(struct buffer *out, const cJSON *entry, const char *member, const char *lead)
{
    const char *text = json_get_string(entry, member);
    if (!text)
        return;
    buffer_put_string(out, lead);
    text_put_safe(out, span_of_string(text));
}

void list_put_line(struct buffer *out, const cJSON *entry)
{
    size_t start = out->length;
    put_member(out, entry, "capability_id", "");
    while (out->length < start + ID_WIDTH)
        buffer_put_u8(out, ' ');
    put_member(out, entry, "capability", "  ");
    put_member(out, entry, "from", "  from ");
    put_member(out, entry, "to", "  to ");
    uint64_t left;
    if (json_get_u64(entry, "expires_in_ms", &left))
        buffer_put_format(out, "  expires in %" PRIu64 "s", left / MILLISECONDS_A_SECOND);
    buffer_put_u8(out, '\n');
}

int errand_list(struct errand *errand)
{
    bool as_json = span_is(errand_field(errand), PEERS_FORMAT_JSON);
    if (!reader_done(&errand->fields))
        return ERRAND_MALFORMED;
    AUTO_JSON cJSON *list = list_live(errand->peers);
    AUTO_BUFFER struct buffer text = {0};
    if (as_json) {
        INVARIANT(json_put_canonical(&text, list));
        buffer_put_u8(&text, '\n');
    } else {
        for (const cJSON *each = json_get(list, "capabilities")->child; each; each = each->next)
            list_put_line(&text, each);
    }
    errand_put_output(errand, buffer_span(&text));
    return 0;
}

void peers_add_held(const struct broker *broker, cJSON *array)
{
    for (const struct share *each = broker->services->peers->shares; each; each = each->next) {
        AUTO_FREE char *text = each->role == SHARE_HELD ? terms_text(&each->capability) : NULL;
        if (text)
            json_add_format(array, NULL, "%s from %s", text, each->peer.name);
    }
}

void peers_answer_list(struct broker *broker, struct control_request *request)
{
    AUTO_JSON cJSON *list = list_live(broker->services->peers);
    control_answer(request->socket, list);
}
