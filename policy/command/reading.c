#include "policy/command/reading.h"

static const char *const trait_names[TRAIT_COUNT] = {
    [TRAIT_UNKNOWN_OPTIONS] = "unknown-options",
    [TRAIT_UNKNOWN_SUBCOMMAND] = "unknown-subcommand",
    [TRAIT_PATHS] = "paths",
    [TRAIT_FORCED_REFSPEC] = "forced-refspec",
    [TRAIT_SYSTEM] = "system",
    [TRAIT_PROJECT] = "project",
    [TRAIT_UNKNOWN_TARGET] = "unknown-target",
    [TRAIT_FOUND] = "found",
    [TRAIT_TEMPORARY] = "temporary",
    [TRAIT_DEVICE] = "device",
};

const char *trait_name(enum trait trait)
{
    return trait_names[trait];
}

/* People quote a path or a branch and put it last; they leave options unquoted, and first. */
void reading_suspect(struct reading *reading, enum suspicion suspicion)
{
    const struct flags *flags = &reading->flags;
    bool suspected = false;
    for (size_t i = 0; i < flags->names.count; i++)
        suspected = suspected || span_has(flags->names.items[i], GAP_ANY) ||
                    span_has(flags->names.items[i], GAP_TEXT);
    const struct span loose = word_of_gap(GAP_ANY);
    struct words open = words_before(flags->operands, flags->operands.count - flags->after_dashes);
    for (size_t i = 0; suspicion == SUSPECT_ALL && i < open.count; i++)
        suspected |=
            span_equal(open.items[i], loose) || span_equal(open.items[i], word_of_gap(GAP_TEXT));
    for (size_t i = 1; open.count > 0 && i < flags->operands.count; i++)
        suspected |=
            span_equal(open.items[0], loose) && !span_equal(flags->operands.items[i], loose);
    reading->has[TRAIT_UNKNOWN_OPTIONS] = suspected;
}

struct reading reading_of(struct span program, struct words args, const struct command_place *place,
                          struct arena *arena)
{
    /* Deep enough that a path a few steps up is not mistaken for the root. */
    static const char somewhere[] = {'/', GAP_NAME, '/', GAP_NAME, '/', GAP_NAME, '/', GAP_NAME};
    struct command_place known = *place;
    if (known.folder.length == 0)
        known.folder = known.project = span_of(somewhere, sizeof somewhere);

    struct reading reading = {.program = program, .folder = known.folder};
    reading.is_understood = reading_of_git(&reading, args, &known, arena) ||
                            reading_of_file_tool(&reading, args, &known, arena);
    if (reading.is_understood)
        return reading;
    reading.flags = flags_read("", FLAGS_ANYWHERE, args, arena);
    if (reading.flags.operands.count > 0)
        reading.subcommand = reading.flags.operands.items[0];
    return reading;
}
