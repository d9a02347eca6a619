/* A thread for work that would hold up the main one. Signals never go to it. */
#pragma once

#include <pthread.h>

#include "support/base.h"

/* False, with errno set, if the host has no thread to give. */
MUST_CHECK bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);

/* Those that this process may run on: at least one. */
size_t thread_count_cores(void);
