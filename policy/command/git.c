/* Reading git's command line, after git(1), gitcli(7) and each subcommand's manual. */
#include <ctype.h>
#include <limits.h>

#include "policy/command/reading.h"
#include "policy/path.h"

#define MAX_ALIAS_DEPTH 8
#define MAX_FOLDER_CHANGES 64 /* past which the folder is not known */
#define MAX_EXTENSION 4

#define GLOBAL_OPTIONS \
    "C= c= git-dir= work-tree= namespace= super-prefix= config-env= attr-source= exec-path?"
#define TREE_OPTIONS                                                                           \
    "q|quiet m|merge conflict= 2|ours 3|theirs p|patch pathspec-from-file= pathspec-file-nul " \
    "recurse-submodules? "
#define HISTORY_OPTIONS "S= G= I= L= n|max-count= p|patch grep= author="

/* Where a pack judges options, every one that takes a value is listed, so that no value is read as
 * an option. */
static const struct subcommand {
    const char *name;
    const char *options;
} subcommands[] = {
    {"reset", "q|quiet mixed soft hard merge keep p|patch N|intent-to-add pathspec-from-file= "
              "pathspec-file-nul recurse-submodules?"},
    {"checkout", TREE_OPTIONS "b= B= orphan= f|force d|detach t|track? overlay overwrite-ignore"},
    {"restore", TREE_OPTIONS "s|source= S|staged W|worktree overlay"},
    {"switch", "c|create= C|force-create= orphan= f|force discard-changes d|detach t|track? "
               "m|merge conflict= q|quiet"},
    {"clean", "q|quiet n|dry-run f|force i|interactive e|exclude="},
    {"push", "f|force force-with-lease? force-if-includes mirror d|delete n|dry-run prune repo= "
             "receive-pack|exec= o|push-option= recurse-submodules= u|set-upstream follow-tags "
             "v|verbose q|quiet"},
    {"rm", "f|force n|dry-run cached q|quiet pathspec-from-file= pathspec-file-nul"},
    {"stash", "m|message= pathspec-from-file="},
    {"worktree", "f|force b= B= reason="},
    {"submodule", "f|force"},
    {"reflog", "n|dry-run expire= expire-unreachable="},
    {"read-tree", "reset n|dry-run prefix= index-output="},
    {"checkout-index", "f|force a|all prefix= stage="},
    {"rebase", "x|exec= onto= s|strategy= X|strategy-option= i|interactive"},
    {"commit", "m|message= F|file= C|reuse-message= c|reedit-message= author= date= fixup= squash= "
               "t|template= trailer= a|all amend n|no-verify S|gpg-sign? u|untracked-files?"},
    {"diff", HISTORY_OPTIONS},
    {"log", HISTORY_OPTIONS},
    {"show", HISTORY_OPTIONS},
    {"branch", "d|delete f|force m|move u|set-upstream-to="},
    {"tag", "m|message= F|file= u|local-user= d|delete f|force"},
};

static const char *options_of(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (span_is(name, subcommands[i].name))
            return subcommands[i].options;
    }
    return NULL;
}

static bool is_key(struct span key, const char *section, struct span name)
{
    size_t length = strlen(section);
    return key.length == length + name.length &&
           !strncasecmp((const char *)key.data, section, length) &&
           !strncasecmp((const char *)word_after(key, length).data, (const char *)name.data,
                        name.length);
}

/* What the command line sets it to; NULL for data if nothing. */
static struct span setting(const struct flags *globals, const char *section, struct span name)
{
    for (size_t i = globals->names.count; i > 0; i--) {
        struct span option = globals->names.items[i - 1];
        struct span key;
        struct span value;
        if (word_split_assignment(globals->values.items[i - 1], &key, &value) &&
            word_is_among(option, "c config-env") && is_key(key, section, name))
            return span_is(option, "c") ? value : word_of_gap(GAP_ANY);
    }
    return (struct span){0};
}

/* Reads up to the subcommand, through any aliases that -c defines. It is the first operand. */
static struct flags read_globals(struct reading *reading, struct words args, struct arena *arena)
{
    struct flags globals = {0};
    for (size_t depth = 0; depth < MAX_ALIAS_DEPTH; depth++) {
        struct flags more = flags_read(GLOBAL_OPTIONS, FLAGS_FIRST, args, arena);
        for (size_t i = 0; i < more.names.count; i++) {
            flags_add(&globals, more.names.items[i], more.values.items[i], arena);
            if (span_is(more.names.items[i], "C"))
                reading->folder = i < MAX_FOLDER_CHANGES && reading->folder.length < PATH_MAX
                                      ? word_as_path(more.values.items[i], reading->folder, arena)
                                      : word_as_path(word_of_gap(GAP_TEXT), reading->folder, arena);
        }
        globals.operands = more.operands;
        if (more.operands.count == 0 || options_of(more.operands.items[0]))
            return globals;
        struct span alias = setting(&globals, "alias.", more.operands.items[0]);
        if (!alias.data)
            return globals;
        if (span_starts_with(alias, "!")) {
            reading->is_alias = true;
            reading->script = word_after(alias, 1);
            reading->behind = words_after(more.operands, 1);
            break;
        }
        args = words_split(alias, arena);
        words_add_all(&args, words_after(more.operands, 1), arena);
    }
    reading->has[TRAIT_UNKNOWN_SUBCOMMAND] = true;
    return (struct flags){0};
}

/* As in main.c or README.md, but not v1.2 or 2.x. */
static bool has_extension(struct span name)
{
    size_t letters = 0;
    while (letters < name.length && isalpha(name.data[name.length - letters - 1]))
        letters++;
    size_t stem = name.length - letters;
    return letters > 0 && letters <= MAX_EXTENSION && stem > 1 && name.data[stem - 1] == '.' &&
           !isdigit(name.data[stem - 2]);
}

/* But for the extension, these are what git-check-ref-format(1) keeps out of a branch's name. */
static bool looks_like_path(struct span word)
{
    struct span name = path_name(word);
    return span_starts_with(word, ".") || span_starts_with(word, "/") ||
           (span_starts_with(word, ":") && (!span_starts_with(word, ":/") || word.length == 2)) ||
           (word.length > 0 && name.length == 0) || span_starts_with(name, ".") ||
           word_is_pattern(word) || span_has(word, GAP_FOUND) || has_extension(name);
}

static bool checks_out_paths(const struct flags *flags, const struct command_place *place)
{
    if (flags->after_dashes > 0 || flags_have(flags, "pathspec-from-file"))
        return true;
    if (flags->operands.count == 0 || flags_have(flags, "b B orphan detach track"))
        return false;
    return flags->operands.count > 1 || place->operand_exists ||
           looks_like_path(flags->operands.items[0]);
}

static void read_push(struct reading *reading)
{
    struct words operands = reading->flags.operands;
    for (size_t i = 0; i < operands.count; i++)
        reading->has[TRAIT_FORCED_REFSPEC] |= span_starts_with(operands.items[i], "+");
    /* It needs no operand, so one that stands alone may be options too. */
    if (operands.count == 1 && span_equal(operands.items[0], word_of_gap(GAP_ANY)))
        reading->has[TRAIT_UNKNOWN_OPTIONS] = true;
}

/* For those whose first operand is a second verb. */
static void read_verb(struct reading *reading, struct words args, struct arena *arena)
{
    struct flags *flags = &reading->flags;
    if (flags->operands.count == flags->after_dashes)
        return;
    struct span both[] = {reading->subcommand, flags->operands.items[0]};
    reading->subcommand = words_join((struct words){.items = both, .count = 2}, arena);
    flags->operands = words_after(flags->operands, 1);

    struct words inner = words_after(flags_read("", FLAGS_FIRST, args, arena).operands, 1);
    if (span_is(reading->subcommand, "bisect run"))
        reading->behind = inner;
    if (span_is(reading->subcommand, "submodule foreach"))
        reading->script = words_join(flags_read("", FLAGS_FIRST, inner, arena).operands, arena);
}

/* Each --exec is run. */
static struct span rebase_script(const struct flags *flags, struct arena *arena)
{
    AUTO_BUFFER struct buffer script = {0};
    for (size_t i = 0; i < flags->names.count; i++) {
        if (!span_is(flags->names.items[i], "exec"))
            continue;
        buffer_put(&script, flags->values.items[i]);
        buffer_put_u8(&script, '\n');
    }
    return arena_copy(arena, buffer_span(&script));
}

bool reading_of_git(struct reading *reading, struct words args, const struct command_place *place,
                    struct arena *arena)
{
    /* As in git's own folder of programs. */
    struct reader dashed = reader_of(reading->program);
    if (reader_accept(&dashed, "git-") && options_of(dashed.rest)) {
        struct words whole = {0};
        words_add(&whole, dashed.rest, arena);
        words_add_all(&whole, args, arena);
        args = whole;
        reading->program = span_of_string("git");
    }
    if (!span_is(reading->program, "git"))
        return false;
    struct flags globals = read_globals(reading, args, arena);
    if (globals.operands.count == 0 || flags_have(&globals, "help h version v"))
        return true;
    struct span name = reading->subcommand = globals.operands.items[0];
    args = words_after(globals.operands, 1);
    struct flags *flags = &reading->flags;
    *flags = flags_read(options_of(name) ?: "", FLAGS_ANYWHERE, args, arena);
    reading_suspect(reading, word_is_among(name, "reset clean") ? SUSPECT_ALL : SUSPECT_LEADING);

    if (word_is_among(name, "stash worktree reflog bisect submodule"))
        read_verb(reading, args, arena);
    else if (span_is(name, "checkout"))
        reading->has[TRAIT_PATHS] = checks_out_paths(flags, place);
    else if (span_is(name, "push"))
        read_push(reading);
    else if (span_is(name, "rebase"))
        reading->script = rebase_script(flags, arena);
    else if (span_is(name, "clean") &&
             setting(&globals, "clean.", span_of_string("requireForce")).data)
        flags_add(flags, span_of_string("force"), span_of_string(""), arena);
    reading->has[TRAIT_UNKNOWN_SUBCOMMAND] = word_has_gap(reading->subcommand);
    return true;
}
