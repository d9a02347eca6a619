/* QEMU's command line: our machine, and no more, in its words. */
#pragma once

#include "vmm/qemu/board.h"

/* Starts as {0}. Owns its strings, and has a NULL after them. */
struct arguments {
    char **items;
    size_t count;
};

#define AUTO_ARGUMENTS AUTO(arguments_release)
void arguments_release(struct arguments *arguments);

void arguments_add(struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2, 3);

/* What QEMU writes to, and speaks through. */
struct wiring {
    const char *files;  /* the folder in which it finds our descriptors by their numbers */
    const char *socket; /* the options that lead a chardev to the vhost-user back end */
    int log;
    int panic;
    bool passes_ram; /* else the first NUMA node is there already, and is the RAM */
};

/* What libvirt would choose for itself: the machine's type and processors, and what runs them. */
void arguments_put_frame(struct arguments *arguments, const struct board *board, bool emulated);

/* All the rest. */
void arguments_put_contents(struct arguments *arguments, const struct board *board, bool emulated,
                            const struct wiring *wiring);
