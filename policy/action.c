#include "policy/action.h"

#include "policy/vocabulary.h"

static const struct action_traits traits[ACTION_COUNT] = {
    [ACTION_FS_READ] = {CLASS_FILESYSTEM, .rights = RIGHT_READ},
    [ACTION_FS_WRITE] = {CLASS_FILESYSTEM, .rights = RIGHT_WRITE},
    [ACTION_FS_LIST] = {CLASS_FILESYSTEM, .rights = RIGHT_READ},
    [ACTION_FS_DELETE] = {CLASS_FILESYSTEM, .rights = RIGHT_WRITE},
    [ACTION_NET_CONNECT] = {CLASS_NETWORK, .counted = QUOTA_BIT(QUOTA_CONNECTIONS),
                            .metered = QUOTA_BIT(QUOTA_NET_BYTES), .irrevocable = true},
    [ACTION_PROCESS_EXEC] = {CLASS_PROCESS, .irrevocable = true},
    [ACTION_MODEL_INVOKE] = {CLASS_MODEL,
                             .metered = QUOTA_BIT(QUOTA_NET_BYTES) | QUOTA_BIT(QUOTA_TOKENS),
                             .irrevocable = true},
    [ACTION_MCP_CALL] = {CLASS_MCP, .irrevocable = true},
    [ACTION_STATE_READ] = {CLASS_STATE, .rights = RIGHT_READ},
    [ACTION_STATE_WRITE] = {CLASS_STATE, .rights = RIGHT_WRITE},
    [ACTION_MESSAGE_SEND] = {.class = CLASS_MESSAGING},
    [ACTION_MESSAGE_RECEIVE] = {.class = CLASS_MESSAGING},
    [ACTION_DELEGATE] = {.class = CLASS_MESSAGING},
};

const struct action_traits *action_traits(enum action action)
{
    return &traits[action];
}

const char *action_name(enum action action)
{
    return vocabulary_schema.actions[action].name;
}
