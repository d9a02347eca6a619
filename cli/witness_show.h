/* rvm witness show: a log's receipts, unverified. */
#pragma once

#include "support/json.h"
#include "support/string_list.h"

/* A receipt is shown if it passes each filter that is given; in a list, any pattern will do. */
struct show_options {
    bool json;
    bool follow;
    bool refused;
    struct string_list types;
    struct string_list actions;
    struct string_list resources;
    const char *since;
};

void show_options_release(struct show_options *options);

/* `path` is a run's folder, a container, or a chain of custody. */
MUST_CHECK bool witness_show(const char *path, const struct show_options *options,
                             struct error *error);

/* Appends each member as NAME=VALUE, quoted so that no value can pose as another member. */
void witness_put_members(struct buffer *line, const cJSON *members);
