#include "policy/pack.h"

#include "support/suggest.h"

const struct pack pack_list[] = {
#define EMBEDDED(name, text) \
    {name, "pack-" name ".cedar", {(const uint8_t *)(text), sizeof(text) - 1}},
#include "policy/packs.inc"
#undef EMBEDDED
    {0},
};

static const struct pack_traits traits[] = {
    {"files", "commands that destroy many files at once", true, true},
    {"git", "git commands that destroy work", true, true},
    {"hard-links", "files that have another name", false, false},
    {"host-git", "writes that make git run a program", false, false},
    {"host-git-rebase", "writes to an unfinished rebase", false, false},
    {"secrets", "files that hold credentials", true, false},
};

_Static_assert(COUNT_OF(traits) + 1 == COUNT_OF(pack_list) && COUNT_OF(traits) <= PACK_MAX_COUNT,
               "each pack has its traits");

const struct pack *pack_find(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = span_of_string(name)};
    for (const struct pack *pack = pack_list; pack->name; pack++) {
        if (strcmp(name, pack->name) == 0)
            return pack;
        suggestion_offer(&suggestion, pack->name);
    }
    error_set(error, ERROR_USAGE, "there is no pack named '%s'; %s", name,
              suggestion_advice(&suggestion).text);
    return NULL;
}

const struct pack_traits *pack_traits(const struct pack *pack)
{
    size_t i = 0;
    while (strcmp(traits[i].name, pack->name) != 0) {
        i++;
        INVARIANT(i < COUNT_OF(traits));
    }
    return &traits[i];
}
