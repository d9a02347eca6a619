/* The x87, SSE and AVX registers. The kernel never uses them, so they stay the running task's. */
#pragma once

#include "guest/micro/lib/base.h"

#define VECTOR_STATE_ALIGNMENT 64

void vector_state_init(void);
size_t vector_state_size(void);
/* The components in use, as XCR0 numbers them. */
uint64_t vector_state_features(void);

/* `area` is aligned, and was zeroed before its first use. */
void vector_state_save(void *area);
void vector_state_load(const void *area);
/* Clears whatever would make loading fault, in an area that the agent could edit. */
void vector_state_tame(void *area);
void vector_state_reset(void);
