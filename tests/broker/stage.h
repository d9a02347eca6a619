/* A broker on the real loop, gate and log, with this process as its guest. */
#pragma once

#include "broker/broker.h"
#include "broker/services.h"
#include "policy/gate.h"
#include "support/json.h"
#include "tests/harness.h"

#define STAGE_MAX_ITEMS 4

struct stage {
    /* Set these, and what you like of `options`, before stage_start. */
    const char *policy;
    bool without_packs;
    struct service_settings settings; /* its grants are filled in */

    const char *scratch;
    const char *work; /* an empty folder in it */
    const char *evidence;
    struct broker_options options;
    struct granted_folder folders[STAGE_MAX_ITEMS];
    struct trust_root roots[STAGE_MAX_ITEMS];
    struct loop loop;
    struct signing_key key;
    struct grants grants;
    struct services services;
    struct policy_set policies;
    struct gate gate;
    struct witness *witness;
    struct broker *broker;

    /* What the broker has told its owner. */
    bool ended;
    struct broker_end end;
    unsigned closed_connections;
    unsigned refusals;
    struct buffer notices;

    int sockets[BROKER_MAX_CONNECTIONS];
    size_t socket_count;
    cJSON *receipts;
};

/* Each test has a fresh one. */
extern struct stage stage;
int stage_setup(void **state);
int stage_teardown(void **state);
void stage_reset(void);
#define staged(test) cmocka_unit_test_setup_teardown(test, stage_setup, stage_teardown)

void stage_grant(const char *host_path, const char *guest_path, const char *mode);
void stage_protect(const char *path, bool readable);
void stage_quota(const char *text);
bool stage_try_start(struct error *error);
void stage_start(void);
struct broker_summary stage_finish(void);

/* One turn of the loop, which does not wait; and as many as it takes for nothing to be ready. */
void stage_turn(void);
void stage_settle(void);

/* The guest's end of a new connection. The stage closes it, unless stage_hang_up has. */
int stage_connect(void);
void stage_hang_up(int socket);
void stage_send(int socket, struct span bytes);
/* Appends `length` bytes, or fewer if the connection or the broker ends. */
bool stage_receive(int socket, size_t length, struct buffer *out);
void stage_send_request(int socket, uint16_t kind, const char *body);
/* Returns the reply's status. */
uint32_t stage_request(int socket, uint16_t kind, const char *body);

/* The payloads of the receipts after the launch's, as they are on the disk now. */
int receipt_count(void);
const cJSON *last_receipt(void);
const cJSON *receipt_from_end(int back);
void assert_member(const cJSON *receipt, const char *name, const char *value);
void assert_number(const cJSON *receipt, const char *name, uint64_t value);
void assert_allowed(const char *action, const char *resource);
void assert_refused(const char *action, const char *resource, const char *check);

/* The host's view of the work folder. host_write makes the folders on the way. */
const char *host(const char *name);
void host_write(const char *name, const char *text);
bool host_has(const char *name);
void assert_host_holds(const char *name, const char *text);
