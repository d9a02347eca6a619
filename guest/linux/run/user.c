#include "guest/linux/run/user.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* UINT32_MAX is no id: to setuid's kin it means "leave it as it is". */
static bool parse_id(const char *text, uint32_t *id)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    *id = (uint32_t)value;
    return isdigit((unsigned char)text[0]) && !*end && value < UINT32_MAX;
}

static int resolve_group(const char *text, struct user *user)
{
    if (parse_id(text, &user->group))
        return 0;
    const struct group *listed = getgrnam(text);
    if (!listed)
        return ENOENT;
    user->group = listed->gr_gid;
    return 0;
}

int user_resolve(const char *text, struct user *user)
{
    *user = (struct user){.home = "/"};
    if (!text)
        return 0;
    AUTO_FREE char *name = string_copy(text);
    char *group = strchr(name, ':');
    if (group)
        *group++ = '\0';

    bool is_number = parse_id(name, &user->id);
    const struct passwd *listed = is_number ? getpwuid(user->id) : getpwnam(name);
    if (!listed && !is_number)
        return ENOENT;
    if (listed) {
        user->id = listed->pw_uid;
        user->group = listed->pw_gid;
        user->home = *listed->pw_dir ? listed->pw_dir : "/";
    }
    if (group && *group)
        return resolve_group(group, user);
    if (!listed)
        return 0;
    user->group_count = USER_MAX_GROUPS;
    return getgrouplist(listed->pw_name, user->group, user->groups, &user->group_count) < 0 ? E2BIG
                                                                                            : 0;
}

int user_become(const struct user *user)
{
    return errno_of(setgroups((size_t)user->group_count, user->groups))
               ?: errno_of(setgid(user->group))
               ?: errno_of(setuid(user->id));
}
