/* An approval: the operator's signed word that one exact request may pass, once. No I/O here. */
#pragma once

#include "crypto/key.h"

#define APPROVAL_ID_SIZE 16
#define APPROVAL_CODE_LENGTH 8
#define APPROVAL_LIFETIME (24 * 3600 * SECOND)

struct approval_code {
    char text[APPROVAL_CODE_LENGTH + 1];
};

/*
 * The short name of a request, which is given as canonical JSON. It depends on the host's secret
 * key, so that an agent cannot work out two requests with one code.
 */
struct approval_code approval_code_of(const struct signing_key *key, struct span request);

/* One exact request, in the three forms in which it is shown, signed and named. Starts as {0}. */
struct approval_request {
    cJSON *json;
    struct buffer canonical;
    struct approval_code code;
};

#define AUTO_APPROVAL_REQUEST AUTO(approval_request_release)
void approval_request_release(struct approval_request *request);

/* Takes `json`. If that has no canonical form, the code is empty. */
struct approval_request approval_request_of(const struct signing_key *key, cJSON *json);

/* As a person types it: in either case, with or without a hyphen or spaces. */
MUST_CHECK bool approval_code_parse(const char *text, struct approval_code *code);

struct approval {
    uint8_t id[APPROVAL_ID_SIZE]; /* random; what is spent */
    struct digest request;        /* of the id and then the request, which the id salts */
    uint64_t expires;             /* seconds since 1970 */
    struct signature signature;
};

struct approval_id {
    char text[2 * APPROVAL_ID_SIZE + 1];
};
struct approval_id approval_id(const struct approval *approval);

/* `wall` is by clock_wall, here and below. */
struct approval approval_sign(const struct signing_key *key, struct span request, uint64_t wall);

/* True if `approver` signed it, for exactly this request, and it has not expired. */
bool approval_holds(const struct approval *approval, const struct public_key *approver,
                    struct span request, uint64_t wall);

/* As it is stored, and as it stands in a receipt. The caller releases it. */
cJSON *approval_to_json(const struct approval *approval);
MUST_CHECK bool approval_from_json(const cJSON *json, struct approval *approval);
