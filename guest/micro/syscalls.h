#pragma once

#include "guest/micro/lib/base.h"

#define SYSCALL_ARGUMENTS 6

long syscall_dispatch(uint32_t number, const uint64_t arguments[SYSCALL_ARGUMENTS]);
