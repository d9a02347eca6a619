/* What a supervisor asks of libvirt, as the words that follow rvm-qemu's name. */
#pragma once

#include "support/string_list.h"

enum libvirt_word {
    LIBVIRT_URI,
    LIBVIRT_ID,         /* the partition's */
    LIBVIRT_TITLE,      /* its name, or nothing */
    LIBVIRT_ENVIRONMENT /* and all after it: the variables by which libvirt finds its daemon */
};

/* Only QEMU's driver on this host will do, since the machine shares memory with us. */
MUST_CHECK bool libvirt_check_uri(const char *uri, struct error *error);

bool libvirt_is_system(const char *uri);

/* Adds the words, which are borrowed. `title` may be NULL. */
void libvirt_request(struct string_list *words, const char *uri, const char *id, const char *title);
