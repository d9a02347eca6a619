/* The written forms of Cedar's extension types. Each parser is false for any other text. */
#pragma once

#include "policy/cedar/value.h"

#define CEDAR_SECOND INT64_C(1000)
#define CEDAR_MINUTE (60 * CEDAR_SECOND)
#define CEDAR_HOUR (60 * CEDAR_MINUTE)
#define CEDAR_DAY (24 * CEDAR_HOUR)

#define CEDAR_IPV4_BITS 32
#define CEDAR_IPV6_BITS 128

/* 10.0.0.1, 10.0.0.0/8, ::1, fe80::/10. */
MUST_CHECK bool cedar_parse_ip(struct span text, struct cedar_ip *ip);
bool cedar_ip_is_within(const struct cedar_ip *ip, const struct cedar_ip *range);

/* -12.3456: one to four places. */
MUST_CHECK bool cedar_parse_decimal(struct span text, int64_t *value);

/* 2026-01-02, or that with T03:04:05, optionally .678, and Z or an offset such as +0100. */
MUST_CHECK bool cedar_parse_datetime(struct span text, int64_t *value);

/* -1d2h3m4s5ms: any of those units, in that order. */
MUST_CHECK bool cedar_parse_duration(struct span text, int64_t *value);
