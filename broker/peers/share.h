/*
 * Capabilities that have changed hands.
 *
 * The issuer is the supervisor that has the operator's grant. It keeps every link derived from that
 * grant, however far it has been handed on, and judges every use. Each holder's supervisor keeps a
 * connection to it, the tether. Guests' sockets go up the tether and notices come down it, and when
 * either end closes, by design or by death, the capability ends.
 */
#pragma once

#include "broker/peers/state.h"
#include "policy/holder.h"

/* Lent and held together. An ended one is kept, to say why it refuses. */
#define SHARES_MAX_LIVE 128
#define SHARES_MAX_TOTAL 4096

enum share_role {
    SHARE_LENT,   /* a link that this supervisor has issued, and `peer` holds */
    SHARE_HELD,   /* this partition's, from `peer` */
    SHARE_PASSED, /* the issuer's word of one that this partition has handed on to `peer` */
};

/* A lifecycle receipt's `cause`. */
#define CAUSE_REVOKED "revoked"
#define CAUSE_EXPIRED "expired"
#define CAUSE_SOURCE_ENDED "source_ended"
#define CAUSE_HOLDER_GONE "holder_gone"
#define CAUSE_ISSUER_GONE "issuer_gone"
#define CAUSE_POLICY "policy_replaced"
#define CAUSE_REFUSALS "refusals"
#define CAUSE_EVIDENCE "evidence"

struct share {
    struct share *next;
    struct peers *peers;
    enum share_role role;
    struct terms terms;
    struct capability capability; /* only a lent one has a grant, and can pass the gate */
    struct party peer;
    struct party issuer;
    size_t depth; /* its chain's links, the grant included */
    bool ended;
    struct watch tether;

    /* Lent. */
    struct holder holder;
    struct timer timer;
    struct allowance allowance;
    const char *overdrawn; /* the cause for which its connections are to be closed, or NULL */
    /* Held: the guest has it as a folder. */
    bool mounted;
};

/* False if this partition has as many as it may. */
bool shares_have_room(const struct peers *peers);

/* Takes the terms. It lasts until shares_release. */
struct share *share_add(struct peers *peers, enum share_role role, struct terms *terms,
                        const struct party *peer);

/* Takes `socket`. If it cannot be watched, the partition ends. */
void share_tether(struct share *share, int socket, void (*ready)(struct watch *, uint32_t));

bool share_is_live(const struct share *share);
/* NULL if there is none. */
struct share *share_with_id(const struct peers *peers, const char *id, enum share_role role);
/* NULL for a capability that the operator granted. */
struct share *share_of(const struct peers *peers, const struct capability *capability);

/* The depth of a link that is derived from `source`. */
size_t shares_depth_below(const struct peers *peers, const struct capability *source);

/* The operator's grant with this id, or NULL; and the id of any capability. */
struct capability *shares_grant_with_id(const struct peers *peers, const char *id);
struct capability_id shares_id_of(const struct peers *peers, const struct capability *capability);

/* Its members for a receipt or a notice: the terms, who has it, and where it came from. */
cJSON *share_describe(const struct share *share);

/*
 * What this partition has that covers `scope` with `rights`: a grant, else what it holds. If there
 * is no such capability, the result says why and `found` is the nearest, or NULL.
 */
enum reason shares_choose(const struct peers *peers, enum capability_class class, struct span scope,
                          unsigned rights, const struct capability **found);

/*
 * Ends it and all that was derived from it, with a receipt for each. `by` says who revoked it, or
 * is NULL. No byte passes under them afterwards. Not from within a call on one of their
 * connections.
 */
void share_end(struct share *share, const char *cause, const char *by);
/* The same for whatever stood on a grant that has just been revoked. */
void shares_sweep(struct peers *peers);

/* Tells the guest of a new folder or loopback address. `flags` are a frame_folder's. */
void shares_tell_guest(struct peers *peers, const struct capability *capability, uint32_t flags);

void shares_stop(struct peers *peers);
void shares_release(struct peers *peers);
