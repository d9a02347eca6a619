/* The tables from which the build compiles each seccomp filter. */
#pragma once

#include <seccomp.h>

#include "support/base.h"

#define CALL(name) .call = SCMP_SYS(name)
#define MASKED(index, mask, value) .conditions[0] = {(index), SCMP_CMP_MASKED_EQ, (mask), (value)}
#define WHERE(index, value) MASKED(index, UINT32_MAX, value)
#define AND(index, value) .conditions[1] = {(index), SCMP_CMP_MASKED_EQ, UINT32_MAX, (value)}

struct rule {
    int call;
    struct scmp_arg_cmp conditions[2];
};

struct rule_table {
    const char *name; /* of the filter, in vmm/jail.h */
    uint32_t otherwise;
    const struct rule *rules;
    size_t count;
};

extern const struct rule_table back_end_rules;
extern const struct rule_table qemu_rules;
