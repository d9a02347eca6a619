#include "broker/network/route.h"

#include <errno.h>

#include "broker/network/network.h"
#include "broker/network/query.h"
#include "support/clock.h"

#define LOCAL_DOMAIN ".localhost"

static const char *const resolver_names[] = {
    [RESOLVER_OPERATOR] = "operator",
    [RESOLVER_HOST] = "host",
    [RESOLVER_PROXY] = "proxy",
};

/* One way to put the operation to the gate, and its answer. */
struct attempt {
    struct request request;
    const struct capability *address_grant;
    size_t index; /* in `untried` */
    struct decision decision;
};

/* The live capability of the asker's that gives this address itself, or NULL. */
static const struct capability *find_address_grant(const struct connection *asker,
                                                   const struct ip_address *ip, uint16_t port)
{
    struct endpoint address = endpoint_of_address(ip, port);
    AUTO_BUFFER struct buffer text = {0};
    endpoint_put(&text, &address);
    struct request request = {.action = ACTION_NET_CONNECT, .endpoint.text = buffer_span(&text)};
    const struct capability *capability = judge_choose(asker, &request);
    uint64_t now = clock_monotonic();
    bool gives = capability_check(capability, CLASS_NETWORK, request.endpoint.text, 0, now) ==
                     REASON_ALLOWED &&
                 capability_check_live(capability, now) == REASON_ALLOWED;
    return gives ? capability : NULL;
}

/* `ip` is NULL to ask about the name alone. */
static struct attempt ask(const struct route *route, const struct operation *operation,
                          const struct ip_address *ip)
{
    struct attempt attempt = {.request = operation->requests[0]};
    struct request *request = &attempt.request;
    if (endpoint_is_in_domain(&route->endpoint, CHANNEL_DOMAIN))
        request->excluded = REASON_OUTSIDE_SCOPE;
    request->capability = judge_choose(operation->asker, request);
    if (ip) {
        bool is_operators = route->resolver == RESOLVER_OPERATOR;
        if (!is_operators && !ip_is_public(ip))
            attempt.address_grant = find_address_grant(operation->asker, ip, route->endpoint.port);
        request->endpoint.ip = *ip;
        request->endpoint.ip_is_given = is_operators || attempt.address_grant;
    }
    struct operation asked = *operation;
    asked.requests = request;
    attempt.decision = judge_ask(operation->asker->broker, &asked);
    return attempt;
}

static bool is_allowed(const struct attempt *attempt)
{
    return attempt->decision.verdict == VERDICT_ALLOW;
}

/* The first address that is allowed, else the one that passes most checks. */
static struct attempt choose_address(const struct route *route, const struct operation *operation)
{
    struct attempt best = ask(route, operation, &route->untried.items[0]);
    for (size_t i = 1; i < route->untried.count && !is_allowed(&best); i++) {
        struct attempt each = ask(route, operation, &route->untried.items[i]);
        each.index = i;
        if (is_allowed(&each) || each.decision.check > best.decision.check)
            best = each;
    }
    return best;
}

/* A loopback address means this machine, which a proxy on another one cannot reach. */
const struct proxy *route_choose_proxy(const struct network *network, const struct ip_address *ip)
{
    const struct proxy *proxy = &network->proxy;
    bool is_here = ip_is_loopback(&proxy->endpoint.literal) ||
                   endpoint_is_in_domain(&proxy->endpoint, LOCAL_DOMAIN);
    return proxy->name && (is_here || !ip_is_loopback(ip)) ? proxy : NULL;
}

static int settle(struct route *route, const struct operation *operation,
                  const struct attempt *attempt, uint64_t *seq)
{
    struct broker *broker = operation->asker->broker;
    route->ip = attempt->request.endpoint.ip;
    route->proxy = route_choose_proxy(broker->services->network, &route->ip);
    route->capability = attempt->request.capability;
    route->address_grant = attempt->address_grant;
    if (is_allowed(attempt)) {
        operation->asker->opened_under = route->capability;
        operation->asker->address_grant = route->address_grant;
    }

    AUTO_JSON cJSON *details = json_copy_object(operation->details);
    if (route->ip.family)
        json_add_string(details, "ip", ip_to_text(&route->ip).text);
    if (route->resolver)
        json_add_string(details, "resolver", resolver_names[route->resolver]);
    if (route->proxy && is_allowed(attempt))
        json_add_string(details, "proxy", route->proxy->name);
    struct operation settled = *operation;
    settled.requests = &attempt->request;
    settled.details = details;
    query_release(&route->query);
    return judge_settle(broker, &settled, &attempt->decision, seq);
}

static int settle_address(struct route *route, const struct operation *operation, uint64_t *seq)
{
    struct attempt attempt = choose_address(route, operation);
    int status = settle(route, operation, &attempt, seq);
    if (status == 0) {
        struct addresses *untried = &route->untried;
        untried->count--;
        for (size_t i = attempt.index; i < untried->count; i++)
            untried->items[i] = untried->items[i + 1];
    }
    return status;
}

/* There is no address to judge: the proxy will find one, or the lookup found none. */
static int settle_name(struct route *route, const struct operation *operation, uint64_t *seq)
{
    struct attempt attempt = ask(route, operation, NULL);
    int status = settle(route, operation, &attempt, seq);
    if (status != 0 || route->resolver == RESOLVER_PROXY)
        return status;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "error", route->lookup.failure);
    judge_outcome(operation->asker->broker, *seq, details);
    return EHOSTUNREACH;
}

static void lookup_done(struct lookup *lookup)
{
    struct route *route = CONTAINER_OF(lookup, struct route, lookup);
    struct connection *asker = route->asker;
    if (asker->broker->ended)
        return;
    route->stage = ROUTE_RESOLVED;
    route->untried = lookup->found;
    asker->paused = false;
    connection_wake(asker);
    if (asker->service->resume)
        asker->service->resume(asker);
}

/* Finds the addresses that need no query, or else says who is to make it. */
static void find_resolver(struct route *route, const struct network *network)
{
    static const struct addresses loopback = {{{AF_INET, {127, 0, 0, 1}}, {AF_INET6, {[15] = 1}}},
                                              2};
    const struct endpoint *endpoint = &route->endpoint;
    const struct addresses *given = answers_find(&network->answers, endpoint);
    route->stage = ROUTE_RESOLVED;
    if (endpoint->literal.family) {
        route->untried = (struct addresses){{endpoint->literal}, 1};
    } else if (given) {
        route->resolver = RESOLVER_OPERATOR;
        route->untried = *given;
    } else if (endpoint_is_in_domain(endpoint, LOCAL_DOMAIN)) {
        route->untried = loopback; /* RFC 6761 */
    } else if (network->proxy.name) {
        route->resolver = RESOLVER_PROXY;
    } else {
        route->resolver = RESOLVER_HOST;
        route->stage = ROUTE_LOOKING_UP;
    }
}

int route_judge(struct route *route, const struct operation *operation, uint64_t *seq)
{
    INVARIANT(operation->count == 1 && operation->asker);
    struct broker *broker = operation->asker->broker;
    if (route->stage == ROUTE_NEW) {
        struct error ignored;
        /* The gate refuses what does not parse. */
        if (!endpoint_parse(operation->requests[0].endpoint.text, &route->endpoint, &ignored))
            route->endpoint = (struct endpoint){0};
        struct attempt name = ask(route, operation, NULL);
        if (!is_allowed(&name)) {
            int status = settle(route, operation, &name, seq);
            INVARIANT(status != 0);
            return status;
        }
        find_resolver(route, broker->services->network);
        if (route->stage == ROUTE_LOOKING_UP) {
            route->asker = operation->asker;
            route->query = query_new(operation, &name.request, &name.decision);
            lookup_start(&route->lookup, broker->loop, route->endpoint.host, lookup_done);
        }
    }
    if (route->stage == ROUTE_LOOKING_UP) {
        operation->asker->paused = true;
        return JUDGE_HELD;
    }
    return route->untried.count > 0 ? settle_address(route, operation, seq)
                                    : settle_name(route, operation, seq);
}

bool route_foresee(struct connection *asker, struct request *request)
{
    struct operation operation = {.requests = request, .count = 1, .asker = asker};
    struct ip_address supposed = TAKE(request->endpoint.ip);
    struct route route = {0};
    struct error ignored;
    if (!endpoint_parse(request->endpoint.text, &route.endpoint, &ignored))
        route.endpoint = (struct endpoint){0};
    struct attempt attempt = ask(&route, &operation, NULL);
    bool goes_on = is_allowed(&attempt);
    find_resolver(&route, asker->broker->services->network);
    if (route.resolver == RESOLVER_HOST && supposed.family)
        route.untried = (struct addresses){{supposed}, 1};
    if (goes_on && route.untried.count > 0)
        attempt = choose_address(&route, &operation);
    *request = attempt.request;
    return !goes_on || route.untried.count > 0 || route.resolver == RESOLVER_PROXY;
}

bool route_has_another(const struct route *route, const struct operation *operation)
{
    if (route->untried.count == 0)
        return false;
    struct attempt attempt = choose_address(route, operation);
    return is_allowed(&attempt);
}

struct decision route_decide_bytes(const struct route *route, const struct gate *gate,
                                   uint64_t wanted, uint64_t now)
{
    bool has_lost_address =
        route->address_grant && capability_check_live(route->address_grant, now) != REASON_ALLOWED;
    return gate_decide_bytes(gate, has_lost_address ? route->address_grant : route->capability,
                             QUOTA_NET_BYTES, wanted, now);
}

void route_release(struct route *route)
{
    lookup_cancel(&route->lookup);
    if (route->query)
        query_abandon(route->query, route->asker->broker);
    query_release(&route->query);
    *route = (struct route){0};
}
