#include "cli/run_flags.h"

bool run_flags_parse(const struct command *command, int argc, char **argv,
                     struct invocation *invocation, struct settings *flags, struct error *error)
{
    struct command whole = *command;
    struct string_list values[OPTION_COUNT] = {0};
    bool switches[OPTION_COUNT] = {0};
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        struct command_option row = {.name = option_name(option), .letter = option_letter(option)};
        if (option_shape(option) == SHAPE_SWITCH)
            row.flag = &switches[option];
        else
            row.values = &values[option];
        command_add_option(&whole, row);
    }
    bool understood = command_parse(&whole, argc, argv, invocation, error);
    switches[OPTION_JSON] = invocation->json;
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        if (switches[option])
            settings_add(flags, option, "");
        for (size_t i = 0; i < values[option].count; i++)
            settings_add(flags, option, values[option].items[i]);
        string_list_release(&values[option]);
    }
    return understood;
}
