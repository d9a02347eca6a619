/* A publisher's project, as rvforge keeps it in the current folder. */
#pragma once

#include "rvf/class.h"

#define PROJECT_FILE "rvforge.json"
#define PROJECT_KEY_FILE "rvforge-publisher.key"
#define PROJECT_PUBLIC_KEY_FILE "rvforge-publisher.pub"
#define PROJECT_POLICY_FILE "policy.cedar"

/* Starts as {0}. */
struct project {
    cJSON *json; /* holds the strings */
    const char *name;
    const char *version;
    const char *publisher;
    const char *key_file;
    struct class_set classes;
    cJSON *requests; /* those that give a scope or a reason, as a run spec has them */
    cJSON *about;    /* the members of a manifest that only describe: see manifest_put */
};

#define AUTO_PROJECT AUTO(project_release)
void project_release(struct project *project);

/* If no file is `given` and this folder has none, gives a new project, which asks for nothing. */
MUST_CHECK bool project_read(struct project *project, const char *given, struct error *error);

/* Adds a request. `scope` and `rationale` may be NULL. */
MUST_CHECK bool project_request(struct project *project, struct span class, const char *scope,
                                const char *rationale, struct error *error);

/* A new project's file. `key_file` may be NULL. */
void project_put_new(struct buffer *out, const char *key_file);
