/* Becoming a partition's supervisor, or starting one in the background: `run` and its like. */
#pragma once

#include "partition/options.h"

/*
 * Runs the partition to its end and prints its result; with `detach`, prints its id once it has
 * started. The result is the exit status. Under `detach` this also returns in the supervisor, when
 * its run is over, so the caller must then do nothing but exit.
 */
int supervisor_main(struct run_options *options);

/* Reports a command line that cannot be run, in the form that it asks for. The exit status. */
int supervisor_refuse(const struct error *error, bool json, bool events);
