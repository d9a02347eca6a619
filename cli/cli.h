/* What the verbs share: their entry points, and the ways to print. */
#pragma once

#include <stdio.h>

#include "support/error.h"
#include "support/json.h"

/* One for each verb. argv[0] is the verb's name; the result is the exit status. */
int verb_agent(int argc, char **argv);
int verb_allow_once(int argc, char **argv);
int verb_allowlist(int argc, char **argv);
int verb_approvals(int argc, char **argv);
int verb_attest(int argc, char **argv);
int verb_base(int argc, char **argv);
int verb_build(int argc, char **argv);
int verb_checkpoint(int argc, char **argv);
int verb_create(int argc, char **argv);
int verb_diff(int argc, char **argv);
int verb_doctor(int argc, char **argv);
int verb_exec(int argc, char **argv);
int verb_explain(int argc, char **argv);
int verb_fork(int argc, char **argv);
int verb_grant(int argc, char **argv);
int verb_hook(int argc, char **argv);
int verb_init(int argc, char **argv);
int verb_inspect(int argc, char **argv);
int verb_key(int argc, char **argv);
int verb_log(int argc, char **argv);
int verb_logs(int argc, char **argv);
int verb_measure(int argc, char **argv);
int verb_metrics(int argc, char **argv);
int verb_packs(int argc, char **argv);
int verb_policy(int argc, char **argv);
int verb_ps(int argc, char **argv);
int verb_pull(int argc, char **argv);
int verb_quota(int argc, char **argv);
int verb_restore(int argc, char **argv);
int verb_resume(int argc, char **argv);
int verb_revoke(int argc, char **argv);
int verb_rm(int argc, char **argv);
int verb_run(int argc, char **argv);
int verb_scan(int argc, char **argv);
int verb_setup(int argc, char **argv);
int verb_shell(int argc, char **argv);
int verb_state(int argc, char **argv);
int verb_submit(int argc, char **argv);
int verb_suspend(int argc, char **argv);
int verb_terminate(int argc, char **argv);
int verb_test(int argc, char **argv);
int verb_trust(int argc, char **argv);
int verb_uninstall(int argc, char **argv);
int verb_validate(int argc, char **argv);
int verb_verify(int argc, char **argv);
int verb_wait(int argc, char **argv);
int verb_witness(int argc, char **argv);

/* Prints one line. What it quotes cannot add a line or drive the terminal. */
void cli_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2, 3);

/* "rvm: TEXT" on stderr. */
void cli_complain(const struct error *error);

/* Whole lines on stdout: the very bytes, but for a terminal, which gets a display of them. */
void cli_print_document(struct span text);

/* One line of JSON on stdout. */
void cli_print_json(const cJSON *json);

/* The same, indented. */
void cli_print_readable(const cJSON *json);
