/* Reading the command lines of rm, find and their kin, after their manuals. */
#include "policy/command/reading.h"
#include "policy/path.h"

static const struct file_tool {
    const char *names;
    const char *options;
    size_t skipped; /* operands that come before the files */
} file_tools[] = {
    {"rm unlink", "f|force r|R|recursive d|dir v|verbose interactive? preserve-root?", 0},
    {"shred", "f|force n|iterations= s|size= random-source= u remove? z|zero", 0},
    {"chmod chown chgrp", "R|recursive reference= from=", 1},
    {"wipefs", "a|all n|no-act o|offset= t|types= f|force", 0},
    {"rsync",
     "n|dry-run e|rsh= f|filter= exclude= include= del|delete-before|delete-during|delete-delay|"
     "delete-after|delete-excluded|delete",
     0},
};

/* The tests and actions of find that take one argument, which may look like anything. */
#define FIND_VALUED                                                                             \
    "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -printf "   \
    "-fprint -fprint0 -fprintf -fls -newer -anewer -cnewer -samefile -user -group -perm -size " \
    "-mtime -atime -ctime -mmin -amin -cmin -type -xtype -maxdepth -mindepth -links -regextype"
#define FIND_RUNNERS "-exec -execdir -ok -okdir"

static bool is_open(struct span name)
{
    return span_equal(name, word_of_gap(GAP_ANY)) || span_equal(name, word_of_gap(GAP_TEXT));
}

static bool holds(struct span folder, struct span path)
{
    return path.length > 0 && path_is_within(path, folder);
}

/* True if it lies in what mktemp has made. */
static bool note_target(struct reading *reading, struct span operand,
                        const struct command_place *place, struct arena *arena)
{
    struct span path = word_as_path(operand, place->folder, arena);
    if (place->home.length > 0 && span_has(path, GAP_TEMPORARY))
        return true;
    /* All that a folder holds is as much as the folder. */
    while (word_is_among(path_name(path), "* ** .* *.* .[!.]* .??*"))
        path = path_parent(path);
    path = path.length > 0 ? path : span_of_string("/");

    bool is_top = path_parent(path).length == 0;
    if (span_has(operand, GAP_FOUND))
        reading->has[TRAIT_FOUND] = true;
    else if (is_top && is_open(path_name(path)))
        reading->has[TRAIT_UNKNOWN_TARGET] = true;
    else if (holds(path, place->home) || span_is(path, "/") ||
             (is_top && !span_equal(path, place->project)))
        reading->has[TRAIT_SYSTEM] = true;
    else if (holds(path, place->project) || span_is(path_name(path), ".git"))
        reading->has[TRAIT_PROJECT] = true;
    return false;
}

static void note_targets(struct reading *reading, struct words targets,
                         const struct command_place *place, struct arena *arena)
{
    size_t temporary = 0;
    for (size_t i = 0; i < targets.count; i++)
        temporary +=
            targets.items[i].length > 0 && note_target(reading, targets.items[i], place, arena);
    reading->has[TRAIT_TEMPORARY] = temporary > 0 && temporary == targets.count;
}

static bool is_device(struct span path)
{
    struct reader reader = reader_of(path);
    return reader_accept(&reader, "/dev/") &&
           !word_is_among(reader_until(&reader, '/'),
                          "null zero full stdout stderr tty fd shm pts");
}

static void note_devices(struct reading *reading, const char *prefix, struct arena *arena)
{
    for (size_t i = 0; i < reading->flags.operands.count; i++) {
        struct reader operand = reader_of(reading->flags.operands.items[i]);
        if (reader_accept(&operand, prefix))
            reading->has[TRAIT_DEVICE] |=
                is_device(word_as_path(operand.rest, reading->folder, arena));
    }
}

/* How many words the test or action at the front takes up. */
static size_t find_term_length(struct words args)
{
    if (!word_is_among(args.items[0], FIND_RUNNERS))
        return word_is_among(args.items[0], FIND_VALUED) ? 2 : 1;
    for (size_t i = 1; i < args.count; i++) {
        if (span_is(args.items[i], ";") ||
            (span_is(args.items[i], "+") && span_is(args.items[i - 1], "{}")))
            return i + 1;
    }
    return args.count + 1;
}

bool reading_take_find_action(struct words *args, struct words *command)
{
    while (args->count > 0) {
        size_t length = find_term_length(*args);
        bool runs = word_is_among(args->items[0], FIND_RUNNERS);
        *command = words_after(words_before(*args, length - 1), 1);
        *args = words_after(*args, length);
        if (runs && command->count > 0)
            return true;
    }
    return false;
}

/* Its options are its tests and actions, and its operands are where it starts. */
static void read_find(struct reading *reading, struct words args, struct arena *arena)
{
    bool in_expression = false;
    for (; args.count > 0; args = words_after(args, find_term_length(args))) {
        struct span word = args.items[0];
        in_expression |= span_starts_with(word, "-") && !word_is_among(word, "-H -L -P");
        if (span_starts_with(word, "-"))
            flags_add(&reading->flags, word_after(word, 1), span_of_string(""), arena);
        else if (!in_expression && !word_is_among(word, "( !"))
            words_add(&reading->flags.operands, word, arena);
        if (word_is_among(word, FIND_RUNNERS) && args.count > 1 &&
            word_is_among(path_name(args.items[1]), "rm unlink shred"))
            flags_add(&reading->flags, span_of_string("delete"), span_of_string(""), arena);
    }
}

bool reading_of_file_tool(struct reading *reading, struct words args,
                          const struct command_place *place, struct arena *arena)
{
    struct span program = reading->program;
    if (span_is(program, "find")) {
        read_find(reading, args, arena);
        note_targets(reading, reading->flags.operands, place, arena);
        return true;
    }
    if (span_starts_with(program, "mkfs") ||
        word_is_among(program, "dd mke2fs mkswap blkdiscard")) {
        reading->flags = flags_read("", FLAGS_ANYWHERE, args, arena);
        note_devices(reading, span_is(program, "dd") ? "of=" : "", arena);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(file_tools); i++) {
        if (!word_is_among(program, file_tools[i].names))
            continue;
        reading->flags = flags_read(file_tools[i].options, FLAGS_ANYWHERE, args, arena);
        /* A mode that takes rights away, as in `chmod -x`, looks like options. */
        const char *in_its_place =
            span_is(program, "chmod") ? "reference r w x X s t" : "reference";
        size_t skipped = flags_have(&reading->flags, in_its_place) ? 0 : file_tools[i].skipped;
        note_targets(reading, words_after(reading->flags.operands, skipped), place, arena);
        if (span_is(program, "wipefs"))
            note_devices(reading, "", arena);
        reading_suspect(reading, SUSPECT_LEADING);
        return true;
    }
    return false;
}
