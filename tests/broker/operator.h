/* This process as the stage's operator, and as another supervisor at its control socket. */
#pragma once

#include "broker/peers/state.h"
#include "tests/broker/stage.h"

extern const struct party other;

/* Starts the stage as the partition A, with an RVM_HOME of its own. */
void start_with_control(void);
int close_control(void **state);
#define with_control(test) cmocka_unit_test_setup_teardown(test, stage_setup, close_control)

/* A connection to the control socket, which the stage closes. */
int dial(void);
/* Each gives 0, or the errno of the answer. */
uint64_t answer_on(int socket);
uint64_t put_to(int socket, const struct packet *request);

struct packet request_from_other(const char *type);
/* Once this is granted, its connection is the tether. */
struct packet claim_of(const char *capability, const char *id, const char *source_id,
                       const struct party *delegator);
/* The guest's end of a connection that has been passed up the tether. */
int pass_guest(int tether);

void revoke_capability(const char *id);

/* Before the stage starts. A request is held for `wait`. */
void accept_approvals(uint64_t wait);
void approve_the_last_refusal(void);

/* After stage_finish: closes the log, and checks it as an outsider would. */
void assert_log_verifies(void);
