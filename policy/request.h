/* What the gate is asked: who wants to do what, to which resource. Everything is borrowed. */
#pragma once

#include "policy/action.h"
#include "policy/capability.h"
#include "policy/endpoint.h"

struct agent {
    struct digest identity; /* of the container */
    const char *name;       /* these three may be NULL, which policy sees as "" */
    const char *version;
    const char *publisher; /* the verified key's id, ed25519:HEX */
};

enum file_kind {
    FILE_KIND_REGULAR,
    FILE_KIND_FOLDER,
    FILE_KIND_SYMLINK,
    FILE_KIND_OTHER,
};

/* For a create, or the target of a rename or link, `kind` is that of what will be there. */
struct file_resource {
    struct span path; /* as the guest sees it: any bytes, but refused unless path_is_normal */
    enum file_kind kind;
    uint64_t links; /* st_nlink of what is at `path` now; 0 if nothing is */
    bool reserved;  /* it is one of rvm's roots of trust, which no grant reaches */
};

struct endpoint_resource {
    struct span text;     /* HOST:PORT: any bytes, but refused unless endpoint_parse takes them */
    struct ip_address ip; /* the address to be dialled, once the name has been resolved */
    bool ip_is_given;     /* by the operator, in a grant or with --resolve: it need not be public */

    /* For a request to one of the config's `services`; else empty. */
    struct span service;
    struct span method;
    struct span path;
};

struct command_place;

struct command_resource {
    struct span name;
    const struct span *args; /* those after the name */
    size_t arg_count;
    struct digest sha256; /* of the program */

    struct span program;               /* the name of its file, if that may differ from `name` */
    const struct command_place *place; /* or NULL */
};

struct model_resource {
    struct span name; /* as in the grant */
    struct span method;
    struct span path;
    struct span model; /* the one that the request asks for; empty if it names none */
};

/* What a request leaves open. Policy then refuses only if no choice of it could be allowed. */
enum tool_openness {
    TOOL_EXACT,
    TOOL_ANY_ARGUMENTS,
    TOOL_ANY, /* any tool of the server, with any arguments */
};

/* A receipt's `resource` for TOOL_ANY. */
#define TOOL_ANY_NAME "*"

struct tool_resource {
    struct span server; /* as in the grant */
    struct span name;
    const cJSON *arguments; /* an object from json_parse_exact, or NULL */
    enum tool_openness openness;
};

struct state_resource {
    struct span name;
};

struct peer_resource {
    struct span name;     /* of the other partition */
    struct span artifact; /* its container's identity, sha256:HEX; empty if it is not running */
    /* For ACTION_DELEGATE: what is handed over, as CLASS=SCOPE, and the links of its chain. */
    struct span capability;
    size_t depth;
};

struct request {
    const struct capability *capability; /* the one presented; NULL is refused */
    enum action action;
    /* What the service has found against it, for the capability check to give. */
    enum reason excluded;
    /* The one for the action's class. */
    union {
        struct file_resource file;
        struct endpoint_resource endpoint;
        struct command_resource command;
        struct model_resource model;
        struct tool_resource tool;
        struct state_resource state;
        struct peer_resource peer;
    };
};

/* A receipt's `resource`. */
struct span request_name(const struct request *request);

/* What a capability's scope must hold: the same, but for a tool, whose server it is. */
struct span request_scope(const struct request *request);
