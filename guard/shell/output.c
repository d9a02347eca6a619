/* What commands print, where that can be told: it may become words, or a script. */
#include <ctype.h>

#include "guard/shell/walk.h"

#define PRINTS_A_NAME "date whoami id hostname uname nproc seq wc basename pgrep pidof uuidgen expr"
#define GIT_PRINTS_A_NAME \
    "rev-parse merge-base branch symbolic-ref describe rev-list remote tag commit-tree log"
/* They pass on some of their input's lines. */
#define FILTERS "grep egrep fgrep rg sort uniq head tail"
/* They print settings for a shell to take in, as in eval "$(ssh-agent)". */
#define PRINTS_SETTINGS                                                                        \
    "ssh-agent direnv pyenv rbenv nodenv goenv fnm mise conda micromamba brew opam dircolors " \
    "starship zoxide minikube luarocks"

static void print_gap(struct walk *walk, const char *before, enum gap gap)
{
    walk_print(walk, span_of_string(before));
    walk_print(walk, word_of_gap(gap));
    walk_print(walk, span_of_string("\n"));
}

static void print_unescaped(struct walk *walk, struct span text)
{
    AUTO_BUFFER struct buffer decoded = {0};
    shell_put_unescaped(&decoded, text);
    walk_print(walk, buffer_span(&decoded));
}

static int is_echo_option(int byte)
{
    return byte == 'n' || byte == 'e' || byte == 'E';
}

void output_of_echo(struct walk *walk, struct words args)
{
    bool decodes = false;
    bool ends_line = true;
    for (; args.count > 0; args = words_after(args, 1)) {
        struct reader word = reader_of(args.items[0]);
        if (!reader_accept(&word, "-") || !reader_take_while(&word, is_echo_option).length ||
            !reader_done(&word))
            break;
        decodes |= span_has(args.items[0], 'e');
        ends_line &= !span_has(args.items[0], 'n');
    }
    (decodes ? print_unescaped : walk_print)(walk, words_join(args, &walk->arena));
    walk_print(walk, span_of_string(ends_line ? "\n" : ""));
}

static int is_conversion_modifier(int byte)
{
    return isdigit(byte) || (byte && strchr("-+ #.", byte));
}

/* One pass over the format. The result is the arguments that are left. */
static struct words print_formatted(struct walk *walk, struct span format, struct words args)
{
    for (struct reader rest = reader_of(format); !reader_done(&rest);) {
        print_unescaped(walk, reader_until(&rest, '%'));
        if (reader_accept(&rest, "%")) {
            walk_print(walk, span_of_string("%"));
        } else if (!reader_done(&rest)) {
            reader_take_while(&rest, is_conversion_modifier);
            bool decodes = reader_peek(&rest) == 'b';
            reader_take(&rest, size_min(rest.rest.length, 1));
            if (args.count > 0)
                (decodes ? print_unescaped : walk_print)(walk, args.items[0]);
            args = words_after(args, 1);
        }
    }
    return args;
}

void output_of_printf(struct walk *walk, struct words args)
{
    AUTO_BUFFER struct buffer value = {0};
    struct buffer *output = walk->output;
    struct flags flags = flags_read("v=", FLAGS_FIRST, args, &walk->arena);
    if (flags_have(&flags, "v"))
        walk->output = &value;
    struct words left = words_after(flags.operands, 1);
    while (flags.operands.count > 0 && walk_spend(walk, flags.operands.items[0].length)) {
        size_t before = left.count;
        left = print_formatted(walk, flags.operands.items[0], left);
        if (left.count == 0 || left.count == before)
            break;
    }
    walk->output = output;
    if (flags_have(&flags, "v"))
        variable_set(walk, flags_value(&flags, "v"), arena_copy(&walk->arena, buffer_span(&value)));
}

void output_of_lookup(struct walk *walk, struct words names)
{
    walk_print(walk, span_of_string("/"));
    walk_print(walk, word_of_gap(GAP_NAME));
    walk_print(walk, span_of_string("/"));
    walk_print(walk, names.count > 0 ? names.items[0] : word_of_gap(GAP_TEXT));
}

static void output_of_cat(struct walk *walk, struct words files)
{
    if (files.count == 0)
        walk_print(walk, walk->input);
    for (size_t i = 0; i < files.count; i++) {
        struct span text;
        bool is_known = program_find_script(walk, files.items[i], &text);
        walk_print(walk, is_known ? text : word_of_gap(GAP_ANY));
    }
}

static void output_of_tee(struct walk *walk, struct words files)
{
    for (size_t i = 0; i < files.count; i++)
        definition_add(walk, &walk->files, walk_path(walk, files.items[i]))->text = walk->input;
    walk_print(walk, walk->input);
}

static void output_of_git(struct walk *walk, const struct reading *reading)
{
    if (flags_have(&reading->flags, "show-toplevel"))
        walk_print(walk, walk->place.project);
    else if (span_is(reading->subcommand, "ls-files") || flags_have(&reading->flags, "name-only"))
        print_gap(walk, "./", GAP_NAME);
    else
        print_gap(walk, "",
                  word_is_among(reading->subcommand, GIT_PRINTS_A_NAME) ? GAP_NAME : GAP_ANY);
}

void output_of_program(struct walk *walk, const struct reading *reading)
{
    struct span name = reading->program;
    struct words operands = reading->flags.operands;
    if (span_is(name, "tee"))
        output_of_tee(walk, operands);
    else if (!walk->output || word_is_among(name, PRINTS_SETTINGS))
        return;
    else if (span_is(name, "cat"))
        output_of_cat(walk, operands);
    else if (span_is(name, "git"))
        output_of_git(walk, reading);
    else if (span_is(name, "which"))
        output_of_lookup(walk, operands);
    else if (span_is(name, "mktemp"))
        print_gap(walk, "/tmp/", GAP_TEMPORARY);
    else if (word_is_among(name, "realpath readlink") && operands.count == 1)
        walk_print(walk, walk_path(walk, operands.items[0]));
    else if (word_is_among(name, FILTERS) && span_has(walk->input, GAP_FOUND))
        walk_print(walk, walk->input);
    else
        print_gap(walk, "", word_is_among(name, PRINTS_A_NAME) ? GAP_NAME : GAP_ANY);
}
