#include "cli/witness_history.h"

#include "cli/cli.h"
#include "cli/evidence.h"

static void print_link(const cJSON *link)
{
    const char *folder = json_get_string(link, "folder");
    const char *state = json_get_string(link, "name");
    const char *source = json_get_string(link, "from_folder");
    const cJSON *from = json_get(link, "from");
    AUTO_FREE char *seq = evidence_text(json_get(from, "seq"));
    const char *other = json_string_is(link, "kind", HISTORY_SNAPSHOT) ? "a snapshot" : "the hooks";
    AUTO_FREE char *what = state ? string_format("the state %s", state) : string_copy(other);
    if (source)
        cli_line(stdout, "%s: carries on from %s at receipt %s of %s%s", folder, what, seq, source,
                 cJSON_IsTrue(json_get(link, "went_on")) ? ", which went on from there too" : "");
    else
        cli_line(stdout, "%s: carries on from %s of the run %s, which is not checked", folder, what,
                 json_get_string(from, "partition"));
}

enum finding history_report(struct history *history, cJSON *result)
{
    struct error error;
    bool passed = history_check(history, &error);
    enum finding finding = finding_of(passed, &error);
    if (passed && !history->links->child)
        return finding;
    if (result) {
        cJSON *json = json_add(result, "history", evidence_finding_json(finding, &error));
        json_add_bool(json, "is_one", history->is_one);
        json_add(json, "links", TAKE(history->links));
        return finding;
    }
    for (const cJSON *link = history->links->child; link; link = link->next)
        print_link(link);
    if (!passed)
        cli_line(stderr, "rvm: the history is %s: %s", finding_name(finding), error.text);
    else if (history->is_one)
        cli_line(stdout, "these %zu logs are one history", history->count);
    return finding;
}
