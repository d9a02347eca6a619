/* rvm ps */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/survey.h"
#include "support/clock.h"
#include "support/text.h"

#define SHORT_DIGITS 12
#define MAX_AGENT_BYTES 64

static const char help[] =
    "Usage: rvm ps [-a] [-q] [--no-trunc] [--json]\n\n"
    "Lists the partitions that are running. MEMORY is what the host keeps resident for one, and\n"
    "CPU the processor time that it has used. The log of a partition whose supervisor has died\n"
    "is closed as interrupted.\n\n"
    "  -a, --all     also those that have ended, until 'rvm rm' removes them\n"
    "  -q, --quiet   only their ids\n"
    "  --no-trunc    whole ids and identities\n"
    "  --json        print one JSON object\n";

/* The publisher's text comes last, where it cannot pose as another column. */
enum column {
    ID,
    NAME,
    IDENTITY,
    STATE,
    AGE,
    MEMORY,
    CPU,
    ALLOWED,
    REFUSED,
    AGENT,
    COLUMNS
};
static const char *const headings[COLUMNS] = {"ID",     "NAME", "IDENTITY", "STATE",   "AGE",
                                              "MEMORY", "CPU",  "ALLOWED",  "REFUSED", "AGENT"};

struct settings {
    bool all;
    bool quiet;
    bool whole;
};

struct row {
    char *cells[COLUMNS];
};

static char *text_cell(const cJSON *partition, const char *member, size_t most)
{
    struct span text = span_of_string(json_get_string(partition, member) ?: "-");
    AUTO_BUFFER struct buffer cell = {0};
    text_put_safe(&cell, span_of(text.data, size_min(text.length, most)));
    return string_copy(buffer_string(&cell));
}

static char *duration_cell(uint64_t seconds)
{
    static const struct {
        uint64_t seconds;
        char unit;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    for (size_t i = 0; i + 1 < COUNT_OF(units); i++) {
        if (seconds >= units[i].seconds)
            return string_format("%" PRIu64 "%c%" PRIu64 "%c", seconds / units[i].seconds,
                                 units[i].unit, seconds % units[i].seconds / units[i + 1].seconds,
                                 units[i + 1].unit);
    }
    return string_format("%" PRIu64 "s", seconds);
}

static char *age_cell(const cJSON *partition)
{
    uint64_t started;
    uint64_t now = clock_wall();
    if (!clock_parse_timestamp(json_get_string(partition, "started_at"), &started))
        return string_copy("-");
    return duration_cell(now > started ? (now - started) / SECOND : 0);
}

static char *state_cell(const cJSON *partition)
{
    uint64_t code;
    if (!json_string_is(partition, "state", STATE_EXITED) ||
        !json_get_u64(partition, "exit_code", &code))
        return text_cell(partition, "state", SIZE_MAX);
    return string_format(STATE_EXITED "(%" PRIu64 ")", code);
}

static char *amount_cell(const cJSON *partition, const char *member, double unit, char letter)
{
    uint64_t amount;
    if (!json_get_u64(partition, member, &amount))
        return string_copy("-");
    return string_format("%.1f%c", (double)amount / unit, letter);
}

static char *decisions_cell(const cJSON *partition, bool allowed)
{
    const cJSON *decisions = json_get(partition, "decisions");
    if (!cJSON_IsObject(decisions))
        return string_copy("-");
    uint64_t sum = 0;
    for (const cJSON *each = decisions->child; each; each = each->next) {
        uint64_t count;
        if (!strcmp(each->string, "allow") == allowed &&
            json_get_u64(decisions, each->string, &count))
            sum += count;
    }
    return string_format("%" PRIu64, sum);
}

static struct row row_of(const cJSON *partition, bool whole)
{
    return (struct row){{
        [ID] = text_cell(partition, "partition", whole ? SIZE_MAX : SHORT_DIGITS),
        [NAME] = text_cell(partition, "name", SIZE_MAX),
        [IDENTITY] =
            text_cell(partition, "artifact", whole ? SIZE_MAX : strlen("sha256:") + SHORT_DIGITS),
        [STATE] = state_cell(partition),
        [AGE] = age_cell(partition),
        [MEMORY] = amount_cell(partition, "memory_bytes", MIB, 'M'),
        [CPU] = amount_cell(partition, "cpu_ms", (double)SECOND / MILLISECOND, 's'),
        [ALLOWED] = decisions_cell(partition, true),
        [REFUSED] = decisions_cell(partition, false),
        [AGENT] = text_cell(partition, "agent", whole ? SIZE_MAX : MAX_AGENT_BYTES),
    }};
}

static void print_row(const char *const *cells, const size_t *widths)
{
    for (enum column column = 0; column < AGENT; column++)
        printf("%-*s  ", (int)widths[column], cells[column]);
    puts(cells[AGENT]);
}

static void print_table(const cJSON *partitions, bool whole)
{
    AUTO_FREE struct row *rows = memory_new((size_t)cJSON_GetArraySize(partitions), sizeof *rows);
    size_t count = 0;
    for (const cJSON *each = partitions->child; each; each = each->next)
        rows[count++] = row_of(each, whole);
    size_t widths[COLUMNS];
    for (enum column column = 0; column < COLUMNS; column++) {
        widths[column] = strlen(headings[column]);
        for (size_t i = 0; i < count; i++) {
            size_t width = strlen(rows[i].cells[column]);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    print_row(headings, widths);
    for (size_t i = 0; i < count; i++) {
        print_row((const char *const *)rows[i].cells, widths);
        for (enum column column = 0; column < COLUMNS; column++)
            memory_release(&rows[i].cells[column]);
    }
}

static void drop_ended(cJSON *partitions)
{
    for (cJSON *next = partitions->child; next;) {
        cJSON *each = next;
        next = each->next;
        if (!survey_is_live(each))
            cJSON_Delete(cJSON_DetachItemViaPointer(partitions, each));
    }
}

static bool list(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    cJSON *partitions = survey_take(error);
    if (!partitions)
        return false;
    AUTO_JSON cJSON *result = json_new_object();
    json_add(result, "partitions", partitions);
    if (!settings->all)
        drop_ended(partitions);
    if (invocation->json) {
        cli_print_json(result);
    } else if (settings->quiet) {
        for (const cJSON *each = partitions->child; each; each = each->next)
            puts(json_get_string(each, "partition"));
    } else {
        print_table(partitions, settings->whole);
    }
    return true;
}

int verb_ps(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options = {{"all", .flag = &settings.all, .letter = 'a'},
                    {"quiet", .flag = &settings.quiet, .letter = 'q'},
                    {"no-trunc", .flag = &settings.whole}},
        .run = list,
    };
    return command_main_plain(&command, &settings, argc, argv);
}
