#include "partition/custody.h"

#include "attest/custody.h"

static bool find_chain(const struct container *agent, struct custody *chain, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    return custody_find(agent->path, &agent->image.identity, &text, error) &&
           custody_skim(chain, buffer_span(&text), &agent->image.identity, error) &&
           (!agent->has_publisher ||
            custody_check_publisher(chain, KEY_LIST_OF(&agent->publisher), error));
}

bool partition_keep_custody(struct partition *partition, cJSON *details, struct error *error)
{
    const struct container *agent = &partition->plan.agent;
    AUTO_CUSTODY struct custody chain = {0};
    struct error problem;
    if (!find_chain(agent, &chain, &problem)) {
        json_add_string(details, "custody_problem", problem.text);
        error_prefix(&problem, "this run names no chain of custody: %s" CUSTODY_SUFFIX,
                     agent->path);
        notices_trouble(&partition->notices, problem.text);
        return true;
    }
    if (chain.count == 0)
        return true;
    json_add(details, "custody", custody_new_head(&chain));
    return witness_attach(partition->witness, WITNESS_CUSTODY_FILE, buffer_span(&chain.text),
                          error);
}
