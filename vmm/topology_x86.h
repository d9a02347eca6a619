/* What CPUID says of a machine's processors: one package of cores, each with one thread. */
#pragma once

#include "vmm/cpu_x86.h"

/* How many leaves topology_apply may add. */
#define TOPOLOGY_LEVELS 3

/* Makes `features` those of the core whose APIC id is `id`, among `count`. It may be repeated. */
void topology_apply(struct cpu_features *features, unsigned id, unsigned count);
