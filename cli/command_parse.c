/* Reading a verb's command line by its table. */
#include <string.h>

#include "cli/command.h"
#include "support/suggest.h"

struct parser {
    const struct command *command;
    struct invocation *invocation;
    char **words; /* words[0] is the verb */
    int count;
    int next;
};

/* Only by its whole name: a later option could make a prefix ambiguous, and break a script. */
static const struct command_option *find_option(const struct parser *parser, const char *word,
                                                struct error *error)
{
    struct reader spelling = reader_of(span_of_string(word));
    bool is_long = reader_accept(&spelling, "--");
    struct suggestion suggestion = {.typed = reader_until(&spelling, '=')};
    const struct command_option *options = parser->command->options;
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS && options[i].name; i++) {
        if (is_long && span_is(suggestion.typed, options[i].name))
            return &options[i];
        suggestion_offer(&suggestion, options[i].name);
    }
    /* Without its value, which may hold a password. */
    error_set(error, ERROR_USAGE, "unknown option %.*s", (int)strcspn(word, "="), word);
    if (suggestion.closest)
        error_advise(error, "did you mean --%s?", suggestion.closest);
    else
        error_advise(error, "see 'rvm %s --help'", parser->words[0]);
    return NULL;
}

/* A second value is an error, since dropping either could skip a check unseen. */
static bool store(const struct command_option *option, const char *value, struct error *error)
{
    if (!*value)
        return fail(error, ERROR_USAGE, "--%s: the value is empty; give one, or leave it out",
                    option->name);
    if (option->values)
        string_list_add(option->values, value);
    else if (*option->value)
        return fail(error, ERROR_USAGE, "--%s is given twice; give it once", option->name);
    else
        *option->value = value;
    return true;
}

static bool take_option(struct parser *parser, const char *word, struct error *error)
{
    const struct command_option *option = find_option(parser, word, error);
    if (!option)
        return false;
    const char *equals = strchr(word, '=');
    if (option->flag) {
        *option->flag = true;
        return !equals || fail(error, ERROR_USAGE, "--%s takes no value; see 'rvm %s --help'",
                               option->name, parser->words[0]);
    }
    if (!equals && parser->next == parser->count)
        return fail(error, ERROR_USAGE, "%s needs a value; see 'rvm %s --help'", word,
                    parser->words[0]);
    return store(option, equals ? &equals[1] : parser->words[parser->next++], error);
}

static const struct command_option *find_letter(const struct parser *parser, char letter)
{
    const struct command_option *options = parser->command->options;
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS && options[i].name; i++) {
        if (options[i].letter == letter)
            return &options[i];
    }
    return NULL;
}

/* Switches may share a word, as in -aq. Only its last letter may take a value: the next word. */
static bool are_letters(const struct parser *parser, const char *word)
{
    for (size_t i = 1; word[i]; i++) {
        const struct command_option *option = find_letter(parser, word[i]);
        if (!option || (!option->flag && word[i + 1]))
            return false;
    }
    return true;
}

static bool take_letters(struct parser *parser, const char *word, struct error *error)
{
    bool taken = true;
    for (size_t i = 1; word[i] && taken; i++) {
        AUTO_FREE char *whole = string_format("--%s", find_letter(parser, word[i])->name);
        taken = take_option(parser, whole, error);
    }
    return taken;
}

static bool take_word(struct parser *parser, struct error *error)
{
    struct invocation *invocation = parser->invocation;
    const char *word = parser->words[parser->next++];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        invocation->wants_help = true;
    else if (strcmp(word, "--json") == 0)
        invocation->json = true;
    else if (word[0] == '-' && word[1] != '\0')
        return (are_letters(parser, word) ? take_letters : take_option)(parser, word, error);
    else
        string_list_add(&invocation->operands, word);
    return true;
}

static bool trailing_begins(const struct parser *parser)
{
    const struct command *command = parser->command;
    const char *word = parser->words[parser->next];
    return strcmp(word, "--") == 0 || (command->needs_no_dashes && word[0] != '-' &&
                                       parser->invocation->operands.count == command->max_operands);
}

static bool check_operands(const struct parser *parser, struct error *error)
{
    const struct command *command = parser->command;
    const struct string_list *operands = &parser->invocation->operands;
    const char *verb = parser->words[0];
    if (operands->count < command->min_operands)
        return fail(error, ERROR_USAGE, "an argument is missing; see 'rvm %s --help'", verb);
    if (operands->count > command->max_operands) {
        error_set(error, ERROR_USAGE, "unexpected argument '%s'",
                  operands->items[command->max_operands]);
        if (command->keeps_trailing)
            return fail_advising(error, "put the agent's command and arguments after --");
        return fail_advising(error, "see 'rvm %s --help'", verb);
    }
    for (size_t i = 0; i < operands->count; i++) {
        if (!*operands->items[i])
            return fail(error, ERROR_USAGE, "an argument is empty; see 'rvm %s --help'", verb);
    }
    return true;
}

bool command_parse(const struct command *command, int argc, char **argv,
                   struct invocation *invocation, struct error *error)
{
    struct parser parser = {command, invocation, argv, argc, 1};
    struct error later;
    bool ok = true;
    while (parser.next < argc && !trailing_begins(&parser))
        ok &= take_word(&parser, ok ? error : &later);
    if (parser.next < argc && strcmp(argv[parser.next], "--") == 0)
        parser.next++;
    for (int i = parser.next; i < argc; i++)
        string_list_add(command->keeps_trailing ? &invocation->trailing : &invocation->operands,
                        argv[i]);
    if (invocation->wants_help)
        fputs(command->help, stdout);
    return ok && check_operands(&parser, error);
}
