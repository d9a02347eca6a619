/*
 * What refuses a launch with host programs. Landlock's rights pass down to all that a folder holds.
 * The keeper can let a program read round a hidden file, one neighbour at a time, but a program
 * that may make files in a folder may replace anything in it.
 */
#pragma once

#include "broker/process/jailer.h"

/* Fails if the guest could change the program, or choose what its read_paths lead to. */
MUST_CHECK bool exposure_check_program(const struct jailer *jailer, const struct program *program,
                                       struct error *error);

/* Fails if some program could replace one of `roots`, or reach it by another name. */
MUST_CHECK bool exposure_check_roots(const struct jailer *jailer, const struct trust_root *roots,
                                     size_t count, struct error *error);
