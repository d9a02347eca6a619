/* Our machine, as libvirt's XML. */
#pragma once

#include "support/buffer.h"

struct domain {
    const char *id;
    const char *title; /* may be empty */
    const char *emulator;
    bool emulated;
    bool is_system; /* the daemon would run QEMU as another user, who could not open our files */
    unsigned cpus;
    uint64_t ram_size;
    char *const *arguments; /* for QEMU, up to a NULL: all that the XML has no words for */
};

void domain_put(struct buffer *xml, const struct domain *domain);
