/* KVM reports the identity and the neighbours of whichever host processor it was asked on. */
#include "vmm/topology_x86.h"

#define CPUID_CACHES 4
#define CPUID_TOPOLOGY 0xb
#define CPUID_TOPOLOGY_V2 0x1f
#define CPUID_AMD_CACHES 0x8000001d
#define CPUID_AMD_TOPOLOGY 0x8000001e
#define CPUID_AMD_TOPOLOGY_V2 0x80000026

#define FEATURES_EBX_KEPT 0xffffU
#define FEATURES_EBX_COUNT_SHIFT 16
#define FEATURES_EBX_ID_SHIFT 24
#define FEATURES_EDX_SEVERAL (1U << 28)

#define CACHE_KEPT 0x3fffU
#define CACHE_TYPE 0x1fU
#define CACHE_LEVEL(eax) ((eax) >> 5 & 7)
#define CACHE_SHARED_LEVEL 3
#define CACHE_SHARERS_SHIFT 14
#define CACHE_CORES_SHIFT 26

#define SIZES_ECX_ID_BITS_SHIFT 12
#define LEVEL_TYPE_SHIFT 8

enum level_type {
    LEVEL_NONE,
    LEVEL_THREAD,
    LEVEL_CORE,
};

struct place {
    unsigned id;
    unsigned count;
    unsigned id_bits; /* enough to number `count` cores */
};

static void describe_cache(struct kvm_cpuid_entry2 *leaf, struct place place)
{
    if (!(leaf->eax & CACHE_TYPE))
        return;
    unsigned last_id = (1U << place.id_bits) - 1;
    bool is_intel = leaf->function == CPUID_CACHES;
    leaf->eax &= CACHE_KEPT;
    if (CACHE_LEVEL(leaf->eax) >= CACHE_SHARED_LEVEL)
        leaf->eax |= (is_intel ? last_id : place.count - 1) << CACHE_SHARERS_SHIFT;
    if (is_intel)
        leaf->eax |= last_id << CACHE_CORES_SHIFT;
}

static void describe(struct kvm_cpuid_entry2 *leaf, struct place place)
{
    switch (leaf->function) {
    case CPUID_FEATURES:
        leaf->ebx = (leaf->ebx & FEATURES_EBX_KEPT) | place.id << FEATURES_EBX_ID_SHIFT |
                    place.count << FEATURES_EBX_COUNT_SHIFT;
        leaf->edx &= ~FEATURES_EDX_SEVERAL;
        if (place.count > 1)
            leaf->edx |= FEATURES_EDX_SEVERAL;
        break;
    case CPUID_CACHES:
    case CPUID_AMD_CACHES:
        describe_cache(leaf, place);
        break;
    case CPUID_ADDRESS_SIZES:
        leaf->ecx = place.id_bits << SIZES_ECX_ID_BITS_SHIFT | (place.count - 1);
        break;
    case CPUID_AMD_TOPOLOGY:
        leaf->eax = leaf->ebx = place.id;
        leaf->ecx = leaf->edx = 0;
        break;
    case CPUID_TOPOLOGY_V2: /* empty, so that CPUID_TOPOLOGY is read instead */
    case CPUID_AMD_TOPOLOGY_V2:
        leaf->eax = leaf->ebx = leaf->ecx = leaf->edx = 0;
        break;
    default:
        break;
    }
}

void topology_apply(struct cpu_features *features, unsigned id, unsigned count)
{
    struct place place = {id, count, 0};
    while (1U << place.id_bits < count)
        place.id_bits++;

    uint32_t kept = 0;
    for (size_t i = 0; i < features->count; i++) {
        describe(&features->leaves[i], place);
        if (features->leaves[i].function != CPUID_TOPOLOGY)
            features->leaves[kept++] = features->leaves[i];
    }
    const struct {
        enum level_type type;
        unsigned id_bits;
        unsigned threads;
    } levels[TOPOLOGY_LEVELS] = {
        {LEVEL_THREAD, 0, 1}, {LEVEL_CORE, place.id_bits, count}, {LEVEL_NONE, 0, 0}};
    INVARIANT(kept + TOPOLOGY_LEVELS <= CPU_MAX_LEAVES);
    for (uint32_t i = 0; i < TOPOLOGY_LEVELS; i++)
        features->leaves[kept++] = (struct kvm_cpuid_entry2){
            .function = CPUID_TOPOLOGY,
            .index = i,
            .flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
            .eax = levels[i].id_bits,
            .ebx = levels[i].threads,
            .ecx = levels[i].type << LEVEL_TYPE_SHIFT | i,
            .edx = id,
        };
    features->count = kept;
}
