/* /proc/cpuinfo, from CPUID. */
#include <cpuid.h>

#include "guest/micro/fs/proc.h"

#define LEAF_VENDOR 0
#define LEAF_FEATURES 1
#define LEAF_MORE_FEATURES 7
#define LEAF_BRAND 0x80000002
#define BRAND_LEAVES 3

enum {
    EAX,
    EBX,
    ECX,
    EDX,
    REGISTER_COUNT
};

static void ask(unsigned leaf, unsigned answer[REGISTER_COUNT])
{
    __cpuid_count(leaf, 0, answer[EAX], answer[EBX], answer[ECX], answer[EDX]);
}

/* Those that programs choose their code by. */
static void print_flags(struct text *text)
{
    unsigned basic[REGISTER_COUNT];
    unsigned more[REGISTER_COUNT];

    ask(LEAF_FEATURES, basic);
    ask(LEAF_MORE_FEATURES, more);
    const struct {
        const char *name;
        unsigned present;
    } flags[] = {
        {"pni", basic[ECX] & bit_SSE3},      {"pclmulqdq", basic[ECX] & bit_PCLMUL},
        {"ssse3", basic[ECX] & bit_SSSE3},   {"fma", basic[ECX] & bit_FMA},
        {"sse4_1", basic[ECX] & bit_SSE4_1}, {"sse4_2", basic[ECX] & bit_SSE4_2},
        {"popcnt", basic[ECX] & bit_POPCNT}, {"aes", basic[ECX] & bit_AES},
        {"avx", basic[ECX] & bit_AVX},       {"f16c", basic[ECX] & bit_F16C},
        {"bmi1", more[EBX] & bit_BMI},       {"avx2", more[EBX] & bit_AVX2},
        {"bmi2", more[EBX] & bit_BMI2},      {"avx512f", more[EBX] & bit_AVX512F},
        {"sha_ni", more[EBX] & bit_SHA},
    };

    text_print(text, "flags\t\t: fpu tsc cmov mmx fxsr sse sse2 lm");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].present)
            text_print(text, " %s", flags[i].name);
    }
    text_print(text, "\n");
}

void proc_print_cpuinfo(struct text *text, const struct subject *subject)
{
    (void)subject;
    unsigned answer[REGISTER_COUNT];
    unsigned brand[BRAND_LEAVES + 1][REGISTER_COUNT] = {0};

    ask(LEAF_VENDOR, answer);
    unsigned vendor[] = {answer[EBX], answer[EDX], answer[ECX], 0};
    for (unsigned i = 0; i < BRAND_LEAVES; i++)
        ask(LEAF_BRAND + i, brand[i]);
    text_print(text, "processor\t: 0\nvendor_id\t: %s\nmodel name\t: %s\n", (const char *)vendor,
               brand[0][EAX] ? (const char *)brand : "unknown");
    text_print(text, "physical id\t: 0\nsiblings\t: 1\ncore id\t\t: 0\ncpu cores\t: 1\n");
    print_flags(text);
    text_print(text, "\n");
}
