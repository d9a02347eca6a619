/* Programs that run another, after their manuals. */
#include "guard/shell/walk.h"
#include "support/text.h"

struct wrapper;
typedef void follower(struct walk *walk, const struct wrapper *wrapper, const struct flags *flags);

/* Whatever a program calls them, the option `chdir` is a folder and `command` a shell's script. */
struct wrapper {
    const char *names;
    const char *options; /* all that take a value */
    const char *verb;    /* the subcommand that does it, as in `uv run` */
    size_t skipped;      /* operands before the command */
    follower *follow;    /* if the operands are not simply the command */
};

static void follow_env(struct walk *walk, const struct wrapper *wrapper, const struct flags *flags)
{
    (void)wrapper;
    struct words argv = flags->operands;
    for (; argv.count > 0 && (span_has(argv.items[0], '=') || span_is(argv.items[0], "-"));
         argv = words_after(argv, 1))
        variable_assign(walk, argv.items[0], NULL);
    if (argv.count == 0 && flags_have(flags, "shell login"))
        program_run_shell(walk, TAKE(walk->input), argv);
    if (argv.count == 0)
        walk_print(walk, word_of_gap(GAP_ANY));
    program_follow(walk, argv);
}

/* Its options may follow its operands, and without a command it reads its input. */
static void follow_su(struct walk *walk, const struct wrapper *wrapper, const struct flags *flags)
{
    struct flags later =
        flags_read(wrapper->options, FLAGS_ANYWHERE, flags->operands, &walk->arena);
    struct span script = flags_value(&later, "command");
    if (flags_have(flags, "u"))
        program_follow(walk, flags->operands);
    else
        program_run_shell(walk, script.data ? script : TAKE(walk->input), (struct words){0});
}

static void follow_joined(struct walk *walk, const struct wrapper *wrapper,
                          const struct flags *flags)
{
    (void)wrapper;
    if (flags_have(flags, "exec"))
        program_follow(walk, flags->operands);
    else
        program_run_shell(walk, words_join(flags->operands, &walk->arena), (struct words){0});
}

/* Its command follows the tools, and "--". */
static void follow_mise(struct walk *walk, const struct wrapper *wrapper, const struct flags *flags)
{
    struct flags all = flags_read(wrapper->options, FLAGS_ANYWHERE, flags->operands, &walk->arena);
    program_follow(walk, flags->after_dashes > 0
                             ? flags->operands
                             : words_after(all.operands, all.operands.count - all.after_dashes));
}

static struct words substitute(struct walk *walk, struct words argv, struct span mark,
                               struct span item)
{
    struct words result = {0};
    for (size_t i = 0; i < argv.count; i++) {
        AUTO_BUFFER struct buffer word = {0};
        for (struct reader rest = reader_of(argv.items[i]); !reader_done(&rest);) {
            struct reader ahead = rest;
            bool is_mark = span_equal(reader_take(&ahead, mark.length), mark);
            if (!walk_spend(walk, mark.length + (is_mark ? item.length : 0)))
                return (struct words){0};
            buffer_put(&word, is_mark ? item : reader_take(&rest, 1));
            rest = is_mark ? ahead : rest;
        }
        words_add(&result, arena_copy(&walk->arena, buffer_span(&word)), &walk->arena);
    }
    return result;
}

/* What comes down a pipe is taken for operands, never for options, unless it can be read. */
static struct words take_items(struct walk *walk, const struct flags *flags, bool by_line)
{
    struct span input = flags_have(flags, "arg-file") ? word_of_gap(GAP_ANY) : TAKE(walk->input);
    struct words read = {0};
    struct words items = {0};
    if (!walk_spend(walk, input.length * sizeof(struct span)))
        return items;
    for (struct reader lines = reader_of(input); by_line && !reader_done(&lines);)
        words_add(&read, text_trim(reader_until(&lines, '\n')), &walk->arena);
    if (!by_line)
        read = words_split(input, &walk->arena);
    for (size_t i = 0; i < read.count; i++) {
        bool is_open = span_equal(read.items[i], word_of_gap(GAP_ANY));
        words_add(&items, is_open ? word_of_gap(GAP_TEXT) : read.items[i], &walk->arena);
    }
    return items;
}

static void follow_xargs(struct walk *walk, const struct wrapper *wrapper,
                         const struct flags *flags)
{
    (void)wrapper;
    struct span mark = flags_value(flags, "I J replace");
    struct words items = take_items(walk, flags, mark.data != NULL);
    struct words argv = words_before(flags->operands, flags->operands.count);
    if (argv.count == 0)
        words_add(&argv, span_of_string("echo"), &walk->arena);
    if (!mark.data) {
        words_add_all(&argv, items, &walk->arena);
        program_follow(walk, argv);
        return;
    }
    if (items.count == 0)
        words_add(&items, word_of_gap(GAP_TEXT), &walk->arena);
    for (size_t i = 0; i < items.count && !walk->stopped; i++)
        program_follow(walk, substitute(walk, argv, mark.length ? mark : span_of_string("{}"),
                                        items.items[i]));
}

/* GNU parallel gives a shell its command with each item, or else each item as a command. */
static void follow_parallel(struct walk *walk, const struct wrapper *wrapper,
                            const struct flags *flags)
{
    (void)wrapper;
    size_t length = 0;
    while (length < flags->operands.count &&
           !span_starts_with(flags->operands.items[length], ":::"))
        length++;
    struct words items = length < flags->operands.count ? words_after(flags->operands, length + 1)
                                                        : take_items(walk, flags, true);
    struct words command = words_before(flags->operands, length);
    if (!span_has(words_join(command, &walk->arena), '{'))
        words_add(&command, span_of_string("{}"), &walk->arena);
    for (size_t i = 0; i < items.count && !walk->stopped; i++) {
        struct words filled = substitute(walk, command, span_of_string("{}"), items.items[i]);
        program_run_shell(walk, words_join(filled, &walk->arena), (struct words){0});
    }
}

static const struct wrapper wrappers[] = {
    {"sudo doas",
     "u|user= g|group= C|close-from= D|chdir= h|host= p|prompt= R|chroot= r|role= t|type= "
     "T|command-timeout= U|other-user= s|shell i|login",
     .follow = follow_env},
    {"env", "u|unset= C|chdir= S|split-string= a|argv0= P=", .follow = follow_env},
    {"su runuser script nix-shell",
     "c|session-command|run|command= s|shell= g|group= G|supp-group= u= w|whitelist-environment=",
     .follow = follow_su},
    {"xargs",
     "a|arg-file= d|delimiter= E= e|eof? I= J= i|replace? L|max-lines= l? n|max-args= "
     "P|max-procs= s|max-chars= process-slot-var=",
     .follow = follow_xargs},
    {"parallel", "j|P|jobs= a|arg-file= n|N|max-args= S|sshlogin= halt= joblog= timeout= colsep=",
     .follow = follow_parallel},
    {"watch", "n|interval= d|differences? q|equexit= x|exec", .follow = follow_joined},
    {"timeout gtimeout", "k|kill-after= s|signal=", .skipped = 1},
    {"flock", "w|wait|timeout= E|conflict-exit-code= c|command=", .skipped = 1},
    {"chrt taskset chroot", "userspec= groups=", .skipped = 1},
    {"nice", .options = "n|adjustment="},
    {"ionice", .options = "c|class= n|classdata="},
    {"time", .options = "f|format= o|output="},
    {"stdbuf", .options = "i|input= o|output= e|error="},
    {"strace ltrace",
     .options = "e= o|output= p|attach= s|string-limit= u|user= E|env= P= a= b= I="},
    {"unshare", .options = "R|root= w|wd|chdir= S|setuid= G|setgid= propagation= setgroups="},
    {"xvfb-run", .options = "n|server-num= s|server-args= e|error-file= f|auth-file="},
    {"npx bunx", .options = "p|package= c|call|command="},
    {"nohup setsid busybox unbuffer caffeinate fakeroot valgrind chronic", .options = ""},
    {"uv poetry pipenv pdm hatch conda micromamba",
     "with= p|python= project= directory|cwd|chdir= n|name= extra= group= env-file=",
     .verb = "run"},
    {"bundle npm pnpm yarn asdf pyenv rbenv", "package= c|call|command=", .verb = "exec"},
    {"mise", "c|command= C|cd|chdir= j|jobs=", .verb = "exec", .follow = follow_mise},
    {"direnv", "", .verb = "exec", .skipped = 1},
};

/*
 * env -S puts the words of its value in its own place, so what follows may be no option of env's.
 */
static struct words split_in_place(struct walk *walk, const struct wrapper *wrapper,
                                   struct words args)
{
    size_t used = 0;
    struct span value = {0};
    while (value.length == 0 && used < args.count &&
           walk_spend(walk, used * sizeof(struct flags))) {
        struct flags flags =
            flags_read(wrapper->options, FLAGS_FIRST, words_before(args, ++used), &walk->arena);
        value = flags_value(&flags, "split-string");
    }
    struct words split = words_split(value, &walk->arena);
    words_add_all(&split, words_after(args, used), &walk->arena);
    return split;
}

static bool follow_wrapper(struct walk *walk, const struct wrapper *wrapper, struct words args)
{
    struct flags flags = flags_read(wrapper->options, FLAGS_FIRST, args, &walk->arena);
    if (wrapper->verb) {
        if (flags.operands.count == 0 || !span_is(flags.operands.items[0], wrapper->verb))
            return false;
        flags =
            flags_read(wrapper->options, FLAGS_FIRST, words_after(flags.operands, 1), &walk->arena);
    }
    if (flags_have(&flags, "chdir"))
        variable_set(walk, span_of_string("PWD"), walk_path(walk, flags_value(&flags, "chdir")));
    if (flags_value(&flags, "split-string").length > 0)
        flags = flags_read(wrapper->options, FLAGS_FIRST, split_in_place(walk, wrapper, args),
                           &walk->arena);
    if (wrapper->skipped > 0 && !flags_have(&flags, "command"))
        flags = flags_read(wrapper->options, FLAGS_FIRST,
                           words_after(flags.operands, wrapper->skipped), &walk->arena);

    if (flags_have(&flags, "command"))
        program_run_shell(walk, flags_value(&flags, "command"), (struct words){0});
    else if (wrapper->follow)
        wrapper->follow(walk, wrapper, &flags);
    else
        program_follow(walk, flags.operands);
    return true;
}

/* A path that it finds is known only by what -name asks of it. */
static struct span found_path(struct walk *walk, struct words args)
{
    AUTO_BUFFER struct buffer path = {0};
    if (args.count > 0 && span_has(args.items[0], GAP_TEMPORARY))
        buffer_put(&path, args.items[0]);
    buffer_put(&path, word_of_gap(GAP_FOUND));
    for (size_t i = 1; i + 1 < args.count; i++) {
        if (word_is_among(args.items[i], "-name -iname") &&
            !word_is_among(args.items[i - 1], "! -not") &&
            !(i + 2 < args.count && span_is(args.items[i + 2], "-prune"))) {
            buffer_put_u8(&path, '/');
            buffer_put(&path, args.items[i + 1]);
            break;
        }
    }
    return arena_copy(&walk->arena, buffer_span(&path));
}

static void follow_find(struct walk *walk, struct words args)
{
    struct span path = found_path(walk, args);
    bool prints_paths = true;
    for (size_t i = 0; i < args.count; i++)
        prints_paths = prints_paths && !word_is_among(args.items[i], "-printf -ls");
    for (struct words command; reading_take_find_action(&args, &command);)
        program_follow(walk, substitute(walk, command, span_of_string("{}"), path));
    walk_print(walk, prints_paths ? path : word_of_gap(GAP_ANY));
    walk_print(walk, span_of_string("\n"));
}

static void follow_fd(struct walk *walk, struct words args)
{
    while (args.count > 0 && !word_is_among(args.items[0], "-x -X --exec --exec-batch"))
        args = words_after(args, 1);
    struct span path = word_of_gap(GAP_FOUND);
    struct words command = substitute(walk, words_after(args, 1), span_of_string("{}"), path);
    if (command.count > 0 && !span_has(words_join(args, &walk->arena), '{'))
        words_add(&command, path, &walk->arena);
    program_follow(walk, command);
    walk_print(walk, path);
    walk_print(walk, span_of_string("\n"));
}

bool wrapper_follow(struct walk *walk, struct span name, struct words args)
{
    struct binding *mark = walk->bindings;
    bool is_followed = word_is_among(name, "find fd fdfind");
    if (is_followed)
        (span_is(name, "find") ? follow_find : follow_fd)(walk, args);
    for (size_t i = 0; i < COUNT_OF(wrappers) && !is_followed; i++)
        is_followed =
            word_is_among(name, wrappers[i].names) && follow_wrapper(walk, &wrappers[i], args);
    walk->bindings = mark;
    return is_followed;
}
