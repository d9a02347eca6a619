/*
 * The gate, for an agent that runs on the host. It guards against accidents and is no wall: it sees
 * only the calls that the agent shows it. Judging runs nothing and changes nothing.
 */
#pragma once

#include "policy/gate.h"

#define GUARD_MAX_COMMAND MIB

/* The policy in force on this host. Starts as {0}. */
struct guard {
    struct policy_set policies;
};

#define AUTO_GUARD AUTO(guard_release)
void guard_release(struct guard *guard);

/*
 * Loads the enabled packs, and the user's own policy/NAME.cedar files in the state folder. After an
 * error, refuse the call.
 */
MUST_CHECK bool guard_open(struct guard *guard, struct error *error);

enum call_kind {
    CALL_COMMAND,
    CALL_READ,
    CALL_WRITE,
    CALL_DELETE,
};

struct guard_answer;

struct guard_rule {
    const char *id;
    const char *why;
    const char *safer;
};

struct guard_call {
    enum call_kind kind;
    struct span text;   /* a shell's input; or a path, which may be relative or begin with ~/ */
    const char *folder; /* where the agent works: absolute, but it need not exist */
    const char *agent;  /* policy's principal.name, such as "codex"; may be NULL */

    /* If set, it is asked about each refusal. True passes over that one, and judging goes on. */
    bool (*excuses)(const struct guard_answer *refusal, void *context);
    /* If set, it sees each request before the gate does. A rule refuses it, beyond any excuse. */
    const struct guard_rule *(*objects)(const struct request *request, void *context);
    void *context;
};

enum action guard_call_action(const struct guard_call *call);

/* Starts as {0}. Its text may quote the call, and lasts as long as both it and the guard. */
struct guard_answer {
    /*
     * The first refusal; else the first request for approval; else an allow. Input that cannot be
     * judged is denied with REASON_UNJUDGEABLE and a rule such as "shell.syntax".
     */
    struct decision decision;
    enum action action;
    struct span resource; /* a receipt's: the program's name or the path, without arguments */

    /* Empty for an allow. */
    struct span part;  /* the simple command that was refused, if there is one */
    const char *why;   /* the harm, in a few words with no full stop */
    const char *safer; /* what to do instead, likewise; a user's rule may give none */

    struct arena arena;
};

#define AUTO_GUARD_ANSWER AUTO(guard_answer_release)
void guard_answer_release(struct guard_answer *answer);

void guard_judge(const struct guard *guard, const struct guard_call *call,
                 struct guard_answer *answer);

/* Appends a refusal as one inert line for the agent or a person: the rule, why, and a safer way. */
void guard_put_refusal(struct buffer *out, const struct guard_answer *answer);
