/* What an agent on the host shows its hook: shell commands and tool calls. Nothing here runs one.
 */
#include <stdlib.h>
#include <unistd.h>

#include "guard/file_uses.h"
#include "guard/guard.h"
#include "guard/hooks/tool_call.h"
#include "guard/shell/shell.h"
#include "policy/path.h"
#include "support/file.h"
#include "support/quote.h"
#include "support/text.h"
#include "tests/fuzz/fuzz.h"

#define MAX_JUDGED 16

static struct error error;
static struct guard guard;
static struct command_place place;

/* The guard looks paths up, so it is shown only the scripts whose paths all lie in our folder. */
struct survey {
    struct span folder;
    size_t requests;
    bool strays;
    struct arena arena;
};

static bool on_file(void *context, enum action action, struct span path)
{
    struct survey *survey = context;
    INVARIANT(action <= ACTION_FS_DELETE && span_starts_with(path, "/"));
    survey->requests++;
    survey->strays |= !path_is_within(path, place.home);
    return true;
}

static bool on_use(void *context, const struct file_use *use)
{
    struct survey *survey = context;
    return on_file(survey, use->action, word_as_path(use->word, survey->folder, &survey->arena));
}

static bool on_command(void *context, struct words argv, const struct reading *reading,
                       struct span folder)
{
    (void)folder;
    struct survey *survey = context;
    INVARIANT(argv.count > 0);
    survey->requests++;
    survey->folder = reading->folder;
    if (span_is(reading->subcommand, "checkout") && reading->flags.operands.count > 0)
        on_use(survey, &(struct file_use){.word = reading->flags.operands.items[0]});
    return file_uses_visit(reading, words_after(argv, 1), on_use, survey);
}

static bool on_doubt(void *context, enum doubt doubt, struct words argv)
{
    (void)context, (void)argv;
    INVARIANT(doubt != DOUBT_NONE);
    return true;
}

static void judge(struct span script)
{
    AUTO_GUARD_ANSWER struct guard_answer answer = {0};
    AUTO_FREE char *folder = span_to_string(place.folder);
    guard_judge(&guard,
                &(struct guard_call){.kind = CALL_COMMAND, .text = script, .folder = folder},
                &answer);
    if (answer.decision.verdict == VERDICT_ALLOW)
        return;
    AUTO_BUFFER struct buffer line = {0};
    guard_put_refusal(&line, &answer);
    INVARIANT(answer.decision.rule && answer.why);
    INVARIANT(text_is_utf8(buffer_span(&line)) && !span_has(buffer_span(&line), '\n'));
}

static void read_script(struct span script)
{
    if (span_has(script, '\0'))
        return;
    struct survey survey = {0};
    shell_follow(script, &place, &(struct shell_observer){on_command, on_file, on_doubt, &survey});
    arena_release(&survey.arena);
    if (!survey.strays && survey.requests <= MAX_JUDGED)
        judge(script);
}

static bool keep_word(void *word, struct words argv, const struct reading *reading,
                      struct span folder)
{
    (void)reading, (void)folder;
    INVARIANT(argv.count == 2);
    buffer_put(word, argv.items[1]);
    return true;
}

/* A host may give a command as a list of words, which the guard quotes and then reads back. */
static void read_quoted(struct span word)
{
    if (span_has(word, '\0'))
        return;
    AUTO_BUFFER struct buffer script = {0}, found = {0};
    buffer_put_string(&script, "program ");
    quote_for_shell(&script, word);
    shell_follow(buffer_span(&script), &place,
                 &(struct shell_observer){keep_word, NULL, on_doubt, &found});
    INVARIANT(span_equal(buffer_span(&found), word));
}

static void read_event(struct span text)
{
    AUTO_JSON cJSON *event = json_parse(text, &error);
    for (size_t i = 0; event && host_at(i); i++) {
        AUTO_TOOL_CALL struct tool_call call = {0};
        if (!tool_call_read_event(&call, host_at(i), event, &error) || !call.tool)
            continue;
        /* A call with no parts would pass unjudged. */
        INVARIANT(call.count > 0 && call.count <= TOOL_CALL_MAX_PARTS && *call.folder == '/');
    }
}

static const struct fuzz_part parts[] = {{'s', read_script}, {'q', read_quoted}, {'h', read_event}};

static void make_home(void)
{
    const char *home = harness_scratch();
    const char *project = harness_path("%s/project", home);
    setenv("HOME", home, true);
    setenv("RVM_HOME", harness_scratch(), true);
    FUZZ_OK(file_make_folders(harness_path("%s/src", project), 0700, &error), &error);
    harness_write(harness_path("%s/.env", project), "");
    harness_write(harness_path("%s/src/main.c", project), "");
    INVARIANT(symlink(".env", harness_path("%s/settings", project)) == 0);
    place.home = span_of_string(home);
    place.folder = place.project = span_of_string(project);
    FUZZ_OK(guard_open(&guard, &error), &error);
}

/* In the table, an indented line continues a command. */
static void seed_commands(void)
{
    AUTO_BUFFER struct buffer table = {0}, command = {0};
    const char *path = harness_path("%s/tests/guard/commands.txt", getenv("RVM_SOURCE"));
    FUZZ_OK(file_read(path, MIB, &table, &error), &error);
    for (struct reader lines = reader_of(buffer_span(&table)); !reader_done(&lines);) {
        buffer_put(&command, reader_until(&lines, '\n'));
        buffer_put_u8(&command, '\n');
        if (reader_accept(&lines, "    "))
            continue;
        fuzz_seed_part('s', buffer_span(&command));
        buffer_truncate(&command, 0);
    }
}

void fuzz_start(void)
{
    make_home();
    seed_commands();
    fuzz_seed_text('s',
                   "a=(x 'y z'); for i in {1..3}{a,b} \"${a[@]:-$'\\t'}\"; do p $((i+1)); done");
    fuzz_seed_text('q', "it's $a\n*");
    fuzz_seed_text('h',
                   "{\"tool_name\":\"Bash\",\"cwd\":\"/a\",\"tool_input\":{\"command\":\"ls\"}}");
    fuzz_seed_text('h', "{\"toolName\":\"Edit\",\"toolInput\":{\"file_path\":\"@a\"}}");
    fuzz_seed_text('h', "{\"command\":[\"apply_patch\",\"*** Begin Patch\\n*** Update File: a\\n"
                        "*** Move to: b\"],\"workspace_roots\":[\"/a\"],\"workdir\":\"b\"}");
    fuzz_seed_text('h', "{\"tool_name\":\"apply_patch\",\"tool_input\":\"*** Add File: a\"}");
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
