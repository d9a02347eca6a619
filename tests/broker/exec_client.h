/* A guest's side of CHANNEL_PROCESS, on the stage. The commands are real host programs. */
#pragma once

#include "guest/abi/process.h"
#include "tests/broker/stage.h"

/* All that the host has said on the latest connection. */
extern struct exec_answer {
    struct buffer output;
    struct buffer errors;
    cJSON *result;
    struct process_end end;
} answer;

int exec_setup(void **state);
int exec_teardown(void **state);
#define staged_exec(test) cmocka_unit_test_setup_teardown(test, exec_setup, exec_teardown)

/* Grants a command. `members` is JSON, with ' for ", and goes between its entry's braces. */
void grant_command(const char *name, const char *members, ...) PRINTF_LIKE(2, 3);
/* The same for programs/jail_probe.c, as "probe". `members` is empty or begins with a comma. */
void grant_probe(const char *members);
void assert_launch_refused(const char *part);

int exec_open(const char *name);
void exec_send(int socket, uint32_t type, struct span body);
void exec_send_text(int socket, uint32_t type, const char *text);
/* Sends the words of `text` as arguments. */
void exec_send_words(int socket, const char *text);
void exec_start(int socket, uint32_t flags);

/* Waits for one frame, and returns its type. */
uint32_t exec_receive(int socket);
/* Waits for the rest, and returns the result's status. */
const char *exec_finish(int socket);

/* Each is a whole run, from the guest's folder /w if the command has that. */
const char *exec_script(const char *script);
const char *exec_probe(const char *words, ...) PRINTF_LIKE(1, 2); /* returns its output */

/* Turns the loop until nothing is left of any command. */
void exec_await_children(void);
