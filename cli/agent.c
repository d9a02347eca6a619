/* rvm agent and rvm shell: a run of one of images/agents/ on a project. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/agent_image.h"
#include "cli/run.h"
#include "policy/grant.h"

#define WORKSPACE "/workspace"
#define DEFAULT_BASE "toolset"
#define DEFAULT_MEMORY (2 * GIB)

#define COMMON_HELP                                                                              \
    "  --workspace DIR    the project: writable at " WORKSPACE ", but for its secrets\n"         \
    "  --base FILE|NAME   the system to run on; default: " DEFAULT_BASE ", built on first use\n" \
    "\n"                                                                                         \
    "It runs as root in the Linux guest, with 2G of memory, and on a terminal if you are at\n"   \
    "one. Only the workspace is granted. All options of 'rvm run' apply, and its exit status.\n"

static const char shell_help[] =
    "Usage: rvm shell --workspace DIR [options] [-- COMMAND ARG...]\n\n"
    "Starts a shell, or COMMAND, on a project, in a partition of its own.\n\n" COMMON_HELP;

static const char agent_help[] =
    "Usage: rvm agent NAME --workspace DIR [options] [-- ARG...]\n\n"
    "Starts a coding agent on a project, in a partition of its own. NAME is a recipe, such as\n"
    "opencode, which is fetched on first use. Give it a model with --config FILE and\n"
    "--grant model=NAME: the key stays on the host.\n\n" COMMON_HELP;

struct start {
    const char *recipe; /* NULL if the operand names it */
    const char *workspace;
    char *grant;
    struct agent_image image;
};

static void start_release(struct start *start)
{
    free(start->grant);
    agent_image_release(&start->image);
}

/* The micro guest has no terminals. */
static bool suits_terminal(const struct run_options *options)
{
    bool is_micro = options->guest && strcmp(options->guest, "micro") == 0;
    return !is_micro && !options->json && !options->events && !options->detach &&
           isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* Before anything is built, so that a slip costs no wait. */
static bool grant_workspace(struct start *start, struct run_options *options, struct error *error)
{
    if (!start->workspace)
        return fail(error, ERROR_USAGE, "name the project's folder, as in --workspace .");
    start->grant = string_format("filesystem=%s:" WORKSPACE ":rw", start->workspace);
    string_list_add(&options->grants, start->grant);
    AUTO(grants_release) struct grants trial = {0};
    return grants_add(&trial, start->grant, error) || fail_within(error, "--workspace");
}

static bool choose(void *owner, const struct invocation *invocation, const struct settings *flags,
                   struct run_options *options, struct error *error)
{
    struct start *start = owner;
    if (!start->recipe && invocation->operands.count == 0)
        return fail(error, ERROR_USAGE, "name the agent; see 'rvm agent --help'");
    if (!grant_workspace(start, options, error))
        return false;
    if (!options->base)
        options->base = DEFAULT_BASE;
    if (!options->workdir)
        options->workdir = WORKSPACE;
    if (!options_has(options, flags, OPTION_MEMORY))
        options->memory = DEFAULT_MEMORY;
    options->tty |= suits_terminal(options);

    const char *recipe = start->recipe ? start->recipe : invocation->operands.items[0];
    return agent_image_prepare(&start->image, recipe, options, error);
}

static int start_recipe(const char *recipe, const char *help, int argc, char **argv)
{
    AUTO(start_release) struct start start = {.recipe = recipe};
    const struct command command = {
        .help = help,
        .options = {{"workspace", .value = &start.workspace}},
        .max_operands = recipe ? 0 : 1,
        .keeps_trailing = true,
    };
    return run_main(&command, choose, &start, argc, argv);
}

int verb_agent(int argc, char **argv)
{
    return start_recipe(NULL, agent_help, argc, argv);
}

int verb_shell(int argc, char **argv)
{
    return start_recipe("shell", shell_help, argc, argv);
}
