/* One partition, from its options to its closed log. The process that runs it is its supervisor. */
#pragma once

#include "broker/broker.h"
#include "broker/feed.h"
#include "partition/cpu_meter.h"
#include "partition/freeze.h"
#include "partition/lifecycle.h"
#include "partition/machine.h"
#include "partition/notices.h"
#include "partition/presence.h"
#include "partition/saving.h"
#include "policy/gate.h"
#include "policy/lineage.h"
#include "support/terminal.h"

struct partition {
    const struct run_options *options;
    struct partition_id id;
    enum partition_state state; /* only lifecycle.c changes it */
    struct notices notices;
    struct feed feed; /* used only under --events; whoever runs the partition adds `final` */

    struct plan plan;
    struct machine machine;

    struct signing_key host_key;
    struct witness *witness; /* NULL if no evidence could be kept */
    char *evidence;          /* its folder; NULL likewise */

    struct loop loop;
    struct gate gate;
    struct lineage lineage;
    struct key_text publisher; /* what the gate's agent points at */
    struct granted_folder folders[GRANT_MAX_TOTAL];
    size_t folder_count;
    struct broker *broker;

    struct terminal terminal; /* see console.c */

    /* See operator.c. */
    struct control control;
    struct lifecycle lifecycle;
    struct freeze freeze;
    struct saving saving;
    struct presence presence;

    /* See supervise.c. */
    struct watch signals;
    struct watch vmm_events;
    struct timer timeout;
    struct timer grace;
    struct timer last_word;
    struct cpu_meter cpu;
    size_t connections;
    uint64_t stop_time;
    struct ending vmm_ending; /* once vmm_stopped */
    int stop_signal;          /* the first that the operator sent, or 0 */
    bool vmm_stopped;
    bool session_over;

    /* The result. */
    bool ended;
    struct ending ending;
    struct broker_summary streams;
};

/*
 * Launches the partition, supervises it to its end, and closes its log. Whatever happens, `ending`
 * then says what; `say` has been given rvm's own words about it. It takes over the process's
 * signals and standard streams, so call it once, from the main thread.
 */
void partition_run(struct partition *partition, const struct run_options *options,
                   void (*say)(const char *line));

/* For messages: its name, or else its id. */
const char *partition_name(const struct partition *partition);

/* The container's identity, or NULL if it could not be read. */
const struct digest *partition_artifact(const struct partition *partition);

/* {partition, artifact, evidence}, each null if it is not known. The caller releases it. */
cJSON *partition_describe(const struct partition *partition);

/* For a partition that has run. Waits until the VM is gone. */
#define AUTO_PARTITION AUTO(partition_release)
void partition_release(struct partition *partition);
