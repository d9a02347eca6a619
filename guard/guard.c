/* A call becomes requests to the gate: one for each program that it runs, and each file it uses. */
#include "guard/guard.h"

#include <stdlib.h>

#include "guard/file_uses.h"
#include "guard/host_policy.h"
#include "guard/judging.h"
#include "guard/shell/shell.h"
#include "policy/path.h"
#include "policy/scope.h"
#include "support/text.h"

#define MAX_PATHS 20000
#define MAX_FOLDER_ENTRIES 200000
#define MAX_QUOTED 200

void guard_release(struct guard *guard)
{
    policy_set_release(&guard->policies);
}

bool guard_open(struct guard *guard, struct error *error)
{
    return host_policy_load(&guard->policies, error);
}

enum action guard_call_action(const struct guard_call *call)
{
    static const enum action actions[] = {
        [CALL_COMMAND] = ACTION_PROCESS_EXEC,
        [CALL_READ] = ACTION_FS_READ,
        [CALL_WRITE] = ACTION_FS_WRITE,
        [CALL_DELETE] = ACTION_FS_DELETE,
    };
    return actions[call->kind];
}

void guard_answer_release(struct guard_answer *answer)
{
    arena_release(&answer->arena);
}

/* A capability's scope holds only plain names; policy finds the real one as `program`. */
static struct span scope_name(struct span program)
{
    return scope_is_name(program) ? program : span_of_string("other");
}

static bool on_use(void *context, const struct file_use *use)
{
    struct judging *judging = context;
    AUTO_ARENA struct arena arena = {0};
    struct span path = word_as_path(use->word, judging->folder, &arena);
    if (use->sources.count == 0 || !(use->is_folder || judging_path_is_folder(path)))
        return (use->is_first_use && !judging_path_exists(path)) ||
               judging_pattern(judging, use->action, path, use->is_deep);
    for (size_t i = 0; i < use->sources.count; i++) {
        struct span name = path_name(use->sources.items[i]);
        bool is_contents = name.length == 0 || word_is_among(name, ". ..");
        AUTO_BUFFER struct buffer inside = {0};
        buffer_put_string(&inside, "./");
        buffer_put(&inside, is_contents ? (struct span){0} : name);
        if (!judging_pattern(judging, use->action, word_as_path(buffer_span(&inside), path, &arena),
                             is_contents))
            return false;
    }
    return true;
}

static bool on_command(void *context, struct words argv, const struct reading *reading,
                       struct span folder)
{
    struct judging *judging = context;
    struct words args = words_after(argv, 1);
    struct words operands = reading->flags.operands;
    struct command_place place = judging->place;
    place.folder = folder;
    place.operand_exists =
        span_is(reading->subcommand, "checkout") && operands.count == 1 &&
        judging_path_exists(word_as_path(operands.items[0], reading->folder, &judging->arena));
    judging->argv = argv;
    judging->folder = reading->folder;
    struct request request = {
        .action = ACTION_PROCESS_EXEC,
        .command = {.name = scope_name(path_name(argv.items[0])),
                    .args = args.items,
                    .arg_count = args.count,
                    .program = path_name(argv.items[0]),
                    .place = &place},
    };
    return judging_ask(judging, request) && file_uses_visit(reading, args, on_use, judging);
}

static bool on_file(void *context, enum action action, struct span path)
{
    struct judging *judging = context;
    judging->argv = (struct words){0};
    return judging_pattern(judging, action, path, false);
}

static bool on_doubt(void *context, enum doubt doubt, struct words argv)
{
    struct judging *judging = context;
    judging->argv = argv;
    return judging_doubt(judging, doubt);
}

static void judge_path(struct judging *judging, enum action action)
{
    struct span text = judging->call->text;
    bool is_at_home = span_is(text, "~") || span_starts_with(text, "~/");
    AUTO_FREE char *beneath = is_at_home ? span_to_string(text) : NULL;
    if (beneath)
        beneath[0] = '.';
    struct span path =
        word_as_path(beneath ? span_of_string(beneath) : text,
                     beneath ? judging->place.home : judging->place.folder, &judging->arena);
    judging_path(judging, action, path, true);
}

static struct span absolute(const char *path, struct arena *arena)
{
    bool is_absolute = path && path[0] == '/';
    return word_as_path(is_absolute ? span_of_string(path) : word_of_gap(GAP_TEXT),
                        span_of_string("/"), arena);
}

void guard_judge(const struct guard *guard, const struct guard_call *call,
                 struct guard_answer *answer)
{
    struct judging judging = {guard, call, answer, .paths_left = MAX_PATHS,
                              .entries_left = MAX_FOLDER_ENTRIES};
    judging.place.folder = judging.place.project = absolute(call->folder, &judging.arena);
    judging.place.home = absolute(getenv("HOME"), &judging.arena);
    guard_answer_release(answer);
    *answer = (struct guard_answer){.action = guard_call_action(call)};

    if (call->text.length > GUARD_MAX_COMMAND)
        judging_doubt(&judging, DOUBT_LIMIT);
    else if (span_has(call->text, '\0'))
        judging_doubt(&judging, DOUBT_SYNTAX);
    else if (call->kind == CALL_COMMAND)
        shell_follow(call->text, &judging.place,
                     &(struct shell_observer){on_command, on_file, on_doubt, &judging});
    else
        judge_path(&judging, answer->action);
    /* Builtins alone run no program but the shell. */
    if (answer->resource.length == 0)
        answer->resource = call->kind == CALL_COMMAND ? span_of_string("sh") : call->text;
    arena_release(&judging.arena);
}

static void put_quoted(struct buffer *out, const char *before, struct span text)
{
    buffer_put_format(out, "%s`", before);
    text_put_safe(out, span_of(text.data, size_min(text.length, MAX_QUOTED)));
    buffer_put_string(out, text.length > MAX_QUOTED ? "...`" : "`");
}

static void put_words(struct buffer *out, const char *before, const char *text)
{
    if (text) {
        buffer_put_string(out, before);
        text_put_safe(out, span_of_string(text));
    }
}

void guard_put_refusal(struct buffer *out, const struct guard_answer *answer)
{
    bool needs_approval = answer->decision.verdict == VERDICT_REQUIRE_APPROVAL;
    bool is_of_file = answer->action != ACTION_PROCESS_EXEC;
    buffer_put_string(out, needs_approval ? "rvm needs a person to approve" : "rvm refused");
    if (is_of_file) {
        put_words(out, " ", action_name(answer->action));
        put_quoted(out, " of ", answer->resource);
    }
    if (answer->part.length > 0)
        put_quoted(out, is_of_file ? " in " : " ", answer->part);
    else if (!is_of_file)
        buffer_put_string(out, " this command");
    put_words(out, ", by the rule ", answer->decision.rule);
    put_words(out, ": ", answer->why);
    put_words(out, ". Instead, ", answer->safer);
    buffer_put_u8(out, '.');
}
