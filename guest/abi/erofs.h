/* What the writer of a root layer shares with its readers. */
#pragma once

/* An extended attribute's name is stored as an index into these strings, and the rest. */
#define EROFS_ATTRIBUTE_PREFIXES                                                      \
    [1] = "user.", [2] = "system.posix_acl_access", [3] = "system.posix_acl_default", \
    [4] = "trusted.", [6] = "security."
