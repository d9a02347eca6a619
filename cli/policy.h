/* The verbs beneath `rvm policy`. Each is called as those of cli.h are. */
#pragma once

#include "cli/cli.h"

int verb_policy_check(int argc, char **argv);
int verb_policy_replace(int argc, char **argv);
int verb_policy_show(int argc, char **argv);
int verb_policy_suggest(int argc, char **argv);

/* Reports bad input, under --json as {"error": TEXT} too, and returns the exit status for that. */
int policy_give_up(const struct error *error, bool json);
