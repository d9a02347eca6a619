/* The guest's request to hand a capability over. */
#include <errno.h>

#include "broker/peers/errand.h"
#include "broker/peers/peers.h"
#include "broker/peers/share.h"
#include "support/text.h"

static bool read_terms(struct span text, struct span lifetime, struct terms *terms,
                       struct error *error)
{
    if (!terms_parse(text, terms, error))
        return false;
    if (lifetime.length == 0)
        return true;
    AUTO_FREE char *duration_text = span_to_string(lifetime);
    uint64_t duration;
    if (!text_parse_duration(duration_text, &duration, error))
        return false;
    terms->expires = terms_deadline(duration);
    return duration >= MILLISECOND ||
           fail(error, ERROR_USAGE, "it would expire at once; give it a time such as 1h");
}

/* Finds what `terms` narrows, takes from that what they leave open, and tells `request`. */
static const struct capability *find_source(const struct peers *peers, struct terms *terms,
                                            struct request *request)
{
    const struct capability *source;
    request->excluded =
        shares_choose(peers, terms->class, span_of_string(terms->scope), terms->rights, &source);
    if (request->excluded != REASON_ALLOWED)
        return source;
    if (!terms->rights)
        terms->rights = source->rights;
    if (terms->expires > source->expires)
        terms->expires = source->expires;
    request->peer.depth = shares_depth_below(peers, source);
    return source;
}

bool peers_foresee_delegation(struct broker *broker, struct span wanted, struct request *request,
                              struct buffer *text, struct error *error)
{
    AUTO_TERMS struct terms terms = {0};
    if (!terms_parse(wanted, &terms, error))
        return false;
    if (request->action == ACTION_DELEGATE)
        find_source(&(struct peers){.broker = broker}, &terms, request);
    else if (!broker->services->settings.declared.has[terms.class])
        request->excluded = REASON_UNDECLARED_CLASS;
    struct capability offered = terms_capability(&terms);
    AUTO_FREE char *spelling = terms_text(&offered);
    buffer_put_string(text, spelling);
    request->peer.capability = buffer_span(text);
    return true;
}

static int offer(struct errand *errand, const struct capability *offered,
                 const struct capability *source)
{
    struct peers *peers = errand->peers;
    const struct share *held = share_of(peers, source);
    AUTO_PACKET struct packet packet = {.head = peers_new_request(peers, "offer")};
    terms_add(packet.head, &errand->id, offered);
    json_add_string(packet.head, "source_id", shares_id_of(peers, source).text);
    party_add(packet.head, "issuer", held ? &held->issuer : &peers->self);
    return errand_ask(errand, errand->peer.partition.text, &packet);
}

static int conclude(struct errand *errand)
{
    int status = errand_conclude(errand);
    AUTO_FREE char *line = string_format("%s\n", errand->id.text);
    if (status == 0)
        errand_put_output(errand, span_of_string(line));
    return status;
}

int errand_delegate(struct errand *errand)
{
    struct span name = errand_field(errand);
    struct span wanted = errand_field(errand);
    struct span lifetime = errand_field(errand);
    if (!reader_done(&errand->fields))
        return ERRAND_MALFORMED;
    if (errand->stage == ERRAND_ASKED)
        return conclude(errand);
    AUTO_TERMS struct terms terms = {0};
    if (!read_terms(wanted, lifetime, &terms, &errand->error))
        return EINVAL;
    if (errand->stage == ERRAND_NEW)
        errand->id = capability_id_new();
    int status = errand_greet(errand, name);
    if (status)
        return status;

    struct request request = {.action = ACTION_DELEGATE, .peer.name = name};
    const struct capability *source = find_source(errand->peers, &terms, &request);
    struct capability offered = terms_capability(&terms);
    AUTO_FREE char *text = terms_text(&offered);
    request.peer.capability = span_of_string(text);
    AUTO_JSON cJSON *details = json_new_object();
    terms_add(details, &errand->id, &offered);
    if (source)
        json_add_string(details, "source_id", shares_id_of(errand->peers, source).text);
    AUTO_JSON cJSON *particulars = json_new_object();
    json_add_bytes(particulars, "expires", lifetime.length ? lifetime : span_of_string("never"));
    status = errand_judge(errand, "delegate", &request, details, particulars);
    return status ? status : offer(errand, &offered, source);
}
