/* rvm policy check: loads each file as a launch would. */
#include <ctype.h>

#include "cli/command.h"
#include "cli/policy.h"
#include "policy/policy_set.h"
#include "support/file.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm policy check FILE... [--publisher] [--json]\n"
    "\n"
    "Loads each Cedar file as a launch would, and prints its first fault as FILE:LINE:COLUMN:\n"
    "bad syntax, a wrong type, or an action or attribute that 'rvm policy schema' lacks.\n"
    "\n"
    "  --publisher   check it for 'rvm create --policy', where the host's paths are out of sight\n"
    "  --json        print one JSON object\n"
    "\n"
    "Exit status: 0 all are sound, 1 one has a fault, 2 one cannot be read.\n";

/* The exit statuses. */
enum soundness {
    SOUND,
    FAULTY,
    UNREADABLE,
};

static bool take_number(struct reader *reader, uint64_t *number)
{
    return reader_accept(reader, ":") && text_parse_u64(reader_take_while(reader, isdigit), number);
}

/* The loader's errors begin with FILE:LINE:COLUMN wherever the fault has a place. */
static void add_fault(cJSON *entry, const char *path, const struct error *error)
{
    struct reader text = reader_of(span_of_string(error->text));
    uint64_t line;
    uint64_t column;
    if (reader_accept(&text, path) && take_number(&text, &line) && take_number(&text, &column) &&
        reader_accept(&text, ": ")) {
        json_add_u64(entry, "line", line);
        json_add_u64(entry, "column", column);
        json_add_string(entry, "message", (const char *)text.rest.data);
    } else {
        json_add_string(entry, "message", error->text);
    }
}

static enum soundness load(struct policy_set *set, enum policy_author author, const char *path,
                           struct error *error)
{
    AUTO_BUFFER struct buffer stored = {0};
    if (!file_read(path, POLICY_MAX_FILE_SIZE, &stored, error)) {
        error_advise(error, "name a file of Cedar rules");
        return UNREADABLE;
    }
    return policy_set_add(set, author, path, buffer_span(&stored), error) ? SOUND : FAULTY;
}

static void say_sound(const char *path, const struct policy_file *file)
{
    bool permits = false;
    for (size_t i = 0; i < file->rule_count; i++)
        permits = permits || !file->rules[i].cedar->forbids;
    cli_line(stdout, "%s: ok, %zu rule%s%s", path, file->rule_count,
             file->rule_count == 1 ? "" : "s",
             permits ? "" : "; it has no permit, so on its own it refuses everything");
}

/* `entries` is the array for --json, or NULL. */
static enum soundness check_file(const char *path, enum policy_author author, cJSON *entries)
{
    struct error error;
    AUTO_POLICY_SET struct policy_set set = {0};
    enum soundness soundness = load(&set, author, path, &error);
    if (entries) {
        cJSON *entry = json_add_object(entries, NULL);
        json_add_string(entry, "file", path);
        json_add_bool(entry, "ok", soundness == SOUND);
        if (soundness == SOUND)
            json_add_u64(entry, "rules", set.files[0].rule_count);
        else
            add_fault(entry, path, &error);
    } else if (soundness == SOUND) {
        say_sound(path, &set.files[0]);
    } else {
        cli_line(stderr, "%s%s", soundness == FAULTY ? "" : "rvm: ", error.text);
    }
    return soundness;
}

int verb_policy_check(int argc, char **argv)
{
    bool is_publishers = false;
    const struct command command = {
        .help = help,
        .options = {{"publisher", .flag = &is_publishers}},
        .min_operands = 1,
        .max_operands = SIZE_MAX,
    };
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    bool understood = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood)
        return policy_give_up(&error, invocation.json);

    AUTO_JSON cJSON *result = json_new_object();
    cJSON *entries = invocation.json ? json_add_array(result, "files") : NULL;
    enum policy_author author = is_publishers ? POLICY_PUBLISHER : POLICY_OPERATOR;
    enum soundness worst = SOUND;
    for (size_t i = 0; i < invocation.operands.count; i++) {
        enum soundness soundness = check_file(invocation.operands.items[i], author, entries);
        if (soundness > worst)
            worst = soundness;
    }
    json_add_bool(result, "ok", worst == SOUND);
    if (invocation.json)
        cli_print_json(result);
    return (int)worst;
}
