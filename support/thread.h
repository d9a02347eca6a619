/* A thread for work that would hold up the main one. Signals never go to it. */
#pragma once

#include <pthread.h>

#include "support/base.h"

/* False, with errno set, if the host has no thread to give. */
MUST_CHECK bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);

/* The same for a millisecond's work, which is kept off the caller's core: see cores.h. */
MUST_CHECK bool thread_start_aside(pthread_t *thread, void *(*work)(void *), void *argument);
