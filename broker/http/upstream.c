/* An upstream's settings. */
#include <http_parser.h>
#include <stdlib.h>
#include <strings.h>

#include "broker/entry.h"
#include "broker/http/server.h"
#include "broker/network/network.h"
#include "support/file.h"

#define DEFAULT_HEADER "Authorization"
#define MAX_CA_FILE_SIZE (4 * MIB)
#define MAX_URL_SIZE (4 * KIB)
#define HTTP_PORT 80
#define HTTPS_PORT 443

static char *url_part(const char *url, const struct http_parser_url *parts,
                      enum http_parser_url_fields field)
{
    return span_to_string(
        span_of(&url[parts->field_data[field].off], parts->field_data[field].len));
}

/* No error quotes the URL, which may hold a password. */
static bool parse_url(struct upstream *upstream, const char *url, struct error *error)
{
    struct http_parser_url parts = {0};
    if (strlen(url) > MAX_URL_SIZE || http_parser_parse_url(url, strlen(url), 0, &parts) != 0)
        parts = (struct http_parser_url){0};
    AUTO_FREE char *scheme = url_part(url, &parts, UF_SCHEMA);
    bool has_tls = !strcasecmp(scheme, "https");
    if ((!has_tls && strcasecmp(scheme, "http") != 0) || (parts.field_set & (1 << UF_FRAGMENT)))
        return fail(error, ERROR_CONFIG, "\"url\" must be like https://HOST[:PORT][/PATH]");
    if (parts.field_set & (1 << UF_USERINFO))
        return fail(error, ERROR_CONFIG,
                    "\"url\" may hold no user or password; use \"header\" and \"secret_file\"");

    AUTO_FREE char *host = url_part(url, &parts, UF_HOST);
    unsigned usual_port = has_tls ? HTTPS_PORT : HTTP_PORT;
    unsigned port = parts.field_set & (1 << UF_PORT) ? parts.port : usual_port;
    AUTO_FREE char *text = string_format(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
    if (!endpoint_parse(span_of_string(text), &upstream->endpoint, error))
        return fail_within(error, "\"url\"");
    AUTO_BUFFER struct buffer authority = {0};
    endpoint_put(&authority, &upstream->endpoint);
    upstream->origin =
        string_format("%s://%s", has_tls ? "https" : "http", buffer_string(&authority));
    upstream->path = url_part(url, &parts, UF_PATH);
    upstream->query = url_part(url, &parts, UF_QUERY);
    return true;
}

static bool read_entry(struct upstream *upstream, const cJSON *entry, struct error *error)
{
    const char **header = &upstream->header;
    const char *url;
    if (!entry_string(entry, "url", &url, error) || !entry_string(entry, "header", header, error) ||
        !entry_path(entry, "secret_file", &upstream->secret_file, error) ||
        !entry_path(entry, "ca_file", &upstream->ca_file, error) ||
        !parse_url(upstream, url ? url : "", error))
        return false;
    if (!upstream->secret_file)
        return !*header || fail(error, ERROR_CONFIG, "\"header\" needs a \"secret_file\"");
    if (!*header)
        *header = DEFAULT_HEADER;
    upstream->header_name = span_to_string(span_of(*header, strcspn(*header, ":")));
    return secret_check_header(*header, error);
}

static bool read_certificates(struct upstream *upstream, struct error *error)
{
    if (!file_read_text(upstream->ca_file, MAX_CA_FILE_SIZE, &upstream->certificates, error))
        return fail_within(error, "\"ca_file\"");
    return strstr(buffer_string(&upstream->certificates), "CERTIFICATE-----") ||
           fail(error, ERROR_CONFIG, "%s holds no certificate; \"ca_file\" takes PEM",
                upstream->ca_file);
}

static void add_digest(cJSON *measured, const char *name, struct span bytes)
{
    struct digest digest = digest_of(bytes);
    if (bytes.length > 0)
        json_add_string(measured, name, digest_name(&digest).text);
}

static bool open_client(struct upstream *upstream, cJSON *measured, struct error *error)
{
    if (!client_program_open(&upstream->program, error))
        return false;
    json_add_string(measured, "client", digest_name(&upstream->program.sha256).text);
    return true;
}

bool upstream_prepare(struct upstream *upstream, cJSON *measured, struct error *error)
{
    const char *header = upstream->header;
    if ((header && !secret_read(&upstream->secret, header, upstream->secret_file, error)) ||
        (upstream->ca_file && !read_certificates(upstream, error)))
        return false;
    json_add_format(measured, "url", "%s%s", upstream->origin, upstream->path);
    /* Some services take a key there. */
    add_digest(measured, "query", span_of_string(upstream->query));
    json_add_string(measured, "header", upstream->header_name);
    add_digest(measured, "ca", buffer_span(&upstream->certificates));
    return open_client(upstream, measured, error);
}

static struct ip_address find_address(const struct network *network,
                                      const struct endpoint *endpoint)
{
    const struct addresses *given = answers_find(&network->answers, endpoint);
    return given && !endpoint->literal.family ? given->items[0] : endpoint->literal;
}

static struct upstream *upstream_new(void)
{
    struct upstream *upstream = memory_new(1, sizeof *upstream);
    upstream->socket_file = -1;
    upstream->program = (struct client_program){.binary = -1, .pidfd = -1, .control = -1};
    return upstream;
}

struct upstream *upstream_plan(struct services *services, const cJSON *entry, cJSON *measured,
                               struct error *error)
{
    AUTO(upstream_release) struct upstream *upstream = upstream_new();
    if (!read_entry(upstream, entry, error) ||
        (measured && !upstream_prepare(upstream, measured, error)))
        return NULL;
    if (upstream->secret_file)
        string_list_add(&services->needs.secret_files, upstream->secret_file);
    if (upstream->ca_file)
        string_list_add(&services->needs.fixed_files, upstream->ca_file);
    upstream->network = services->network;
    upstream->address = find_address(services->network, &upstream->endpoint);
    return TAKE(upstream);
}

struct upstream *upstream_plan_local(cJSON *measured, struct error *error)
{
    AUTO(upstream_release) struct upstream *upstream = upstream_new();
    if (!parse_url(upstream, "http://localhost", error) ||
        (measured && !open_client(upstream, measured, error)))
        return NULL;
    return TAKE(upstream);
}

void upstream_release(struct upstream **upstream)
{
    struct upstream *self = TAKE(*upstream);
    if (!self)
        return;
    client_program_close(&self->program);
    fd_release(&self->socket_file);
    secret_release(&self->secret);
    buffer_release(&self->certificates);
    free(self->origin);
    free(self->path);
    free(self->query);
    free(self->header_name);
    free(self->secret_file);
    free(self->ca_file);
    free(self);
}
