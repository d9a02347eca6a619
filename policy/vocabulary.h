/* Our words in Cedar: the schema that rvm.cedarschema publishes. */
#pragma once

#include "policy/cedar/schema.h"
#include "policy/request.h"

/* Its actions are in the order of enum action. */
extern const struct schema vocabulary_schema;

const char *vocabulary_file_kind(enum file_kind kind);
struct cedar_uid vocabulary_action(enum action action);
struct span vocabulary_resource_type(enum action action);
