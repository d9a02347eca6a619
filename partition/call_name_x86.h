/* The names of x86-64 Linux's system calls. */
#pragma once

#include "support/base.h"

struct call_name {
    char text[32];
};

/* Its number, where it has no name. */
struct call_name call_name_of(uint32_t number);
