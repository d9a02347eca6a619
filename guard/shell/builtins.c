/* The builtins that change what later commands mean, or that run text. */
#include "guard/shell/walk.h"
#include "support/text.h"

#define INERT_BUILTINS                                                                           \
    ": true false test [ exit return break continue wait jobs let umask ulimit shopt hash type " \
    "unalias getopts disown dirs times"

static struct words operands_of(struct walk *walk, const char *options, struct words args)
{
    return flags_read(options, FLAGS_FIRST, args, &walk->arena).operands;
}

static struct span value_of(struct walk *walk, const char *name)
{
    struct words values;
    variable_get(walk, span_of_string(name), &values);
    return values.count > 0 ? values.items[0] : word_of_gap(GAP_TEXT);
}

static void follow_cd(struct walk *walk, struct words args)
{
    struct words operands = operands_of(walk, "", args);
    struct span target = operands.count > 0 ? operands.items[0] : value_of(walk, "HOME");
    struct span folder = walk_path(walk, span_is(target, "-") ? value_of(walk, "OLDPWD") : target);
    variable_set(walk, span_of_string("OLDPWD"), walk_folder(walk));
    variable_set(walk, span_of_string("PWD"), folder);
}

static void follow_pushd(struct walk *walk, struct words args)
{
    struct words stack = {0};
    struct words older;
    variable_get(walk, span_of_string("DIRSTACK"), &older);
    words_add(&stack, walk_folder(walk), &walk->arena);
    if (walk_spend(walk, older.count * sizeof *older.items))
        words_add_all(&stack, older, &walk->arena);
    variable_set_all(walk, span_of_string("DIRSTACK"), stack);
    follow_cd(walk, args);
}

static void follow_popd(struct walk *walk, struct words args)
{
    (void)args;
    struct words stack;
    variable_get(walk, span_of_string("DIRSTACK"), &stack);
    variable_set(walk, span_of_string("PWD"), value_of(walk, "DIRSTACK"));
    variable_set_all(walk, span_of_string("DIRSTACK"), words_after(stack, 1));
}

static void follow_pwd(struct walk *walk, struct words args)
{
    (void)args;
    walk_print(walk, walk_folder(walk));
}

static void follow_eval(struct walk *walk, struct words args)
{
    bool has_dashes = args.count > 0 && span_is(args.items[0], "--");
    walk_script(walk, words_join(words_after(args, has_dashes), &walk->arena));
}

static void follow_source(struct walk *walk, struct words args)
{
    struct words operands = operands_of(walk, "", args);
    if (operands.count == 0)
        return;
    struct span script;
    struct span path = walk_path(walk, operands.items[0]);
    walk->stopped =
        walk->stopped || !walk->observer->file(walk->observer->context, ACTION_FS_READ, path);
    if (program_find_script(walk, operands.items[0], &script))
        walk_script(walk, script);
}

static void follow_trap(struct walk *walk, struct words args)
{
    struct words operands = operands_of(walk, "", args);
    if (operands.count > 1 && !span_is(operands.items[0], "-"))
        definition_add(walk, &walk->traps, operands.items[1])->text = operands.items[0];
}

/* Like a trap, it may run at some later time. */
static void follow_alias(struct walk *walk, struct words args)
{
    for (size_t i = 0; i < args.count; i++) {
        struct span name;
        struct span text;
        if (word_split_assignment(args.items[i], &name, &text))
            definition_add(walk, &walk->traps, name)->text = text;
    }
}

static void follow_set(struct walk *walk, struct words args)
{
    struct flags flags = flags_read("o=", FLAGS_FIRST, args, &walk->arena);
    if (flags.after_dashes > 0 ||
        (flags.operands.count > 0 && !span_starts_with(flags.operands.items[0], "+")))
        variable_set_all(walk, span_of_string("@"), flags.operands);
}

static void follow_shift(struct walk *walk, struct words args)
{
    uint64_t count = 1;
    struct words values;
    if (!variable_get(walk, span_of_string("@"), &values) ||
        (values.count > 0 && span_equal(values.items[0], word_of_gap(GAP_ANY))))
        return;
    if (args.count > 0 && !text_parse_u64(args.items[0], &count))
        variable_set(walk, span_of_string("@"), word_of_gap(GAP_ANY));
    else
        variable_set_all(walk, span_of_string("@"), words_after(values, count));
}

static void follow_unset(struct walk *walk, struct words args)
{
    struct words names = operands_of(walk, "", args);
    for (size_t i = 0; i < names.count; i++) {
        bool is_ifs = span_is(names.items[i], "IFS");
        variable_set(walk, names.items[i], span_of_string(is_ifs ? " \t\n" : ""));
    }
}

/* Those that are written as assignments have been made already. */
static void follow_declare(struct walk *walk, struct words args)
{
    for (size_t i = 0; i < args.count; i++) {
        if (span_has(args.items[i], '='))
            variable_assign(walk, args.items[i], NULL);
    }
}

static void follow_read(struct walk *walk, struct words args)
{
    struct flags flags =
        flags_read("a= d= i= n= N= p= u= O= s", FLAGS_ANYWHERE, args, &walk->arena);
    struct span line = word_of_gap(span_has(walk->input, GAP_FOUND) ? GAP_FOUND : GAP_TEXT);
    if (flags_have(&flags, "a"))
        variable_set(walk, flags_value(&flags, "a"), word_of_gap(GAP_ANY));
    for (size_t i = 0; i < flags.operands.count; i++)
        variable_set(walk, flags.operands.items[i], line);
    if (flags.operands.count != 1 || !walk_spend(walk, walk->input.length) ||
        word_has_gap(walk->input))
        return;
    /* In a loop, it may be any line of an input that is known. */
    const struct binding *first = NULL;
    for (struct reader lines = reader_of(walk->input); !reader_done(&lines) && !walk->stopped;) {
        variable_set(walk, flags.operands.items[0], text_trim(reader_until(&lines, '\n')));
        first = first ?: walk->bindings;
    }
    if (first)
        variables_doubt_since(walk, first);
}

static void follow_command(struct walk *walk, struct words args)
{
    struct flags flags = flags_read("a=", FLAGS_FIRST, args, &walk->arena);
    if (flags_have(&flags, "v V"))
        output_of_lookup(walk, flags.operands);
    else
        program_follow(walk, flags.operands);
}

bool builtin_follow(struct walk *walk, struct span name, struct words args)
{
    static const struct {
        const char *names;
        void (*follow)(struct walk *walk, struct words args);
    } builtins[] = {
        {"cd", follow_cd},
        {"pushd", follow_pushd},
        {"popd", follow_popd},
        {"pwd", follow_pwd},
        {"echo", output_of_echo},
        {"printf", output_of_printf},
        {"eval", follow_eval},
        {"source .", follow_source},
        {"trap", follow_trap},
        {"alias", follow_alias},
        {"set", follow_set},
        {"shift", follow_shift},
        {"unset", follow_unset},
        {"export local declare typeset readonly", follow_declare},
        {"read mapfile readarray", follow_read},
        {"command builtin exec", follow_command},
    };
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (word_is_among(name, builtins[i].names)) {
            builtins[i].follow(walk, args);
            return true;
        }
    }
    return word_is_among(name, INERT_BUILTINS);
}
