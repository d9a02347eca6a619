#include "guest/micro/x86/vector_state.h"

#include <cpuid.h>

#include "guest/abi/machine_x86.h"

#define FEATURES_AVX 0x04
#define FEATURES_AVX512 0xe0
#define LEAF_XSAVE 0xd
#define MXCSR_DEFAULT 0x1f80
#define MXCSR_VALID 0xffff

/* The start of an XSAVE area in its standard form. */
struct xsave_start {
    uint8_t x87[24];
    uint32_t mxcsr;
    uint8_t legacy[484];
    uint64_t present;
    uint64_t reserved[7];
} __attribute__((aligned(VECTOR_STATE_ALIGNMENT)));

static uint64_t features;
static size_t size = sizeof(struct xsave_start);

void vector_state_init(void)
{
    /* Under PVM this reads the host's XCR0, which is the one that the agent's code obeys. */
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    features = low & MACHINE_XCR0;
    if (features & (FEATURES_AVX | FEATURES_AVX512)) {
        unsigned last = 31 - (unsigned)__builtin_clz((uint32_t)features);
        unsigned length, offset, unused_c, unused_d;
        __cpuid_count(LEAF_XSAVE, last, length, offset, unused_c, unused_d);
        size = offset + length;
    }
}

size_t vector_state_size(void)
{
    return size;
}

uint64_t vector_state_features(void)
{
    return features;
}

void vector_state_save(void *area)
{
    __asm__ volatile("xsave64 (%0)" : : "r"(area), "a"(features), "d"(0) : "memory");
}

void vector_state_load(const void *area)
{
    __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(features), "d"(0) : "memory");
}

void vector_state_tame(void *area)
{
    struct xsave_start *start = area;
    start->mxcsr &= MXCSR_VALID;
    start->present &= features;
    memset(start->reserved, 0, sizeof start->reserved);
}

void vector_state_reset(void)
{
    /* A component that is not `present` is set to its initial state, and is not read. */
    static const struct xsave_start initial = {.mxcsr = MXCSR_DEFAULT};
    vector_state_load(&initial);
}
