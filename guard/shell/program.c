/* A program: which it is, and whether it is a shell or a script whose text is known. */
#include "guard/shell/walk.h"
#include "policy/path.h"

#define SHELLS "sh bash dash zsh ksh mksh ash rbash fish"
/* This much of a name tells it from those that the packs know, as in python$V or gcc-$V. */
#define TELLING_PREFIX 4

static int is_certain(int byte)
{
    return byte >= GAP_COUNT && byte != '*' && byte != '?' && byte != '[';
}

/* A file among the project's own may go unnamed, since what it holds is not seen either way. */
static bool is_identified(struct span word)
{
    struct reader name = reader_of(path_name(word));
    struct span folder = path_name(path_parent(word));
    size_t certain = reader_take_while(&name, is_certain).length;
    return reader_done(&name) || certain >= TELLING_PREFIX || span_has(word, GAP_FOUND) ||
           span_has(word, GAP_TEMPORARY) ||
           (folder.length > 0 && !word_has_gap(folder) &&
            !(span_starts_with(word, "/") && word_is_among(folder, "bin sbin")));
}

void program_run_shell(struct walk *walk, struct span script, struct words args)
{
    struct subshell outside = walk_enter(walk);
    variable_set_all(walk, span_of_string("@"), args);
    variable_set(walk, span_of_string("IFS"), span_of_string(" \t\n"));
    walk_script(walk, script);
    walk_leave(walk, outside);
}

bool program_find_script(struct walk *walk, struct span word, struct span *script)
{
    if (word_is_among(word, "- /dev/stdin /dev/fd/0 /proc/self/fd/0")) {
        *script = TAKE(walk->input);
        return true;
    }
    const struct definition *file = definition_find(walk, walk->files, walk_path(walk, word));
    if (file)
        *script = file->text;
    /* A file that some program has filled is like any other that cannot be seen. */
    return file && (span_starts_with(file->name, "/dev/") ||
                    !word_has_gap(span_of(file->text.data, size_min(file->text.length, 1))));
}

/* A shell's options may begin with '+' too. */
static struct flags read_shell_flags(struct walk *walk, struct words args)
{
    static const char known[] = "o= O= rcfile= init-file= c|command";
    struct flags flags = flags_read(known, FLAGS_FIRST, args, &walk->arena);
    while (flags.operands.count > 0 && span_starts_with(flags.operands.items[0], "+") &&
           walk_spend(walk, flags.operands.count * sizeof(struct span))) {
        struct span switched = flags.operands.items[0];
        struct words rest =
            words_after(flags.operands, span_has(switched, 'o') || span_has(switched, 'O') ? 2 : 1);
        bool had_command = flags_have(&flags, "command");
        flags = flags_read(known, FLAGS_FIRST, rest, &walk->arena);
        if (had_command)
            flags_add(&flags, span_of_string("command"), span_of_string(""), &walk->arena);
    }
    return flags;
}

static void follow_shell(struct walk *walk, struct words args)
{
    struct flags flags = read_shell_flags(walk, args);
    struct words operands = flags.operands;
    struct span script;
    if (flags_have(&flags, "n version help"))
        return;
    if (flags_have(&flags, "command") && operands.count > 0)
        program_run_shell(walk, operands.items[0], words_after(operands, 2));
    else if (operands.count == 0 || flags_have(&flags, "s"))
        program_run_shell(walk, TAKE(walk->input), operands);
    else if (program_find_script(walk, operands.items[0], &script))
        program_run_shell(walk, script, words_after(operands, 1));
    else if (operands.count > 1 && span_equal(operands.items[0], word_of_gap(GAP_ANY)))
        walk_doubt(walk, DOUBT_PROGRAM, args);
    else
        walk_print(walk, word_of_gap(GAP_ANY));
}

static bool is_shell_script(struct walk *walk, struct span text)
{
    struct reader reader = reader_of(text);
    if (!reader_accept(&reader, "#!"))
        return true;
    struct words line = words_split(reader_until(&reader, '\n'), &walk->arena);
    for (size_t i = 0; i < line.count; i++) {
        if (word_is_among(path_name(line.items[i]), SHELLS))
            return true;
    }
    return false;
}

/* What git has a shell or another program do. An alias's arguments are appended to it. */
static void follow_delegated(struct walk *walk, const struct reading *reading)
{
    struct binding *mark = walk->bindings;
    struct span both[] = {reading->script, span_of_string("\"$@\"")};
    struct words script = {.items = both, .count = reading->behind.count > 0 ? 2 : 1};
    variable_set(walk, span_of_string("PWD"), reading->folder);
    if (reading->script.length > 0)
        program_run_shell(walk, words_join(script, &walk->arena), reading->behind);
    else
        program_follow(walk, reading->behind);
    walk->bindings = mark;
}

static void follow_external(struct walk *walk, struct words argv)
{
    struct span name = path_name(argv.items[0]);
    struct words args = words_after(argv, 1);
    struct command_place place = walk->place;
    place.folder = walk_folder(walk);
    /* Each argument may be resolved against the folder. */
    if (!walk_spend(walk, argv.count * (sizeof(struct span) + place.folder.length)))
        return;
    struct reading reading = reading_of(name, args, &place, &walk->arena);
    if (!reading.is_alias)
        walk->stopped =
            !walk->observer->command(walk->observer->context, argv, &reading, place.folder);

    struct span script;
    if (word_is_among(name, SHELLS))
        follow_shell(walk, args);
    else if (reading.script.length > 0 || reading.behind.count > 0)
        follow_delegated(walk, &reading);
    else if (span_has(argv.items[0], '/') && program_find_script(walk, argv.items[0], &script) &&
             is_shell_script(walk, script))
        program_run_shell(walk, script, args);
    else if (word_is_among(name, "echo printf"))
        builtin_follow(walk, name, args);
    else if (!wrapper_follow(walk, name, args))
        output_of_program(walk, &reading);
}

void program_follow(struct walk *walk, struct words argv)
{
    if (argv.count == 0 || !walk_descend(walk))
        return;
    if (!builtin_follow(walk, argv.items[0], words_after(argv, 1))) {
        if (is_identified(argv.items[0]))
            follow_external(walk, argv);
        else
            walk_doubt(walk, DOUBT_PROGRAM, argv);
    }
    walk->depth--;
}
