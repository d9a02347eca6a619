#include <inttypes.h>
#include <unistd.h>

#include "attest/audit.h"
#include "attest/hooks/log.h"
#include "crypto/host_key.h"
#include "guard/doctor.h"
#include "guard/hooks/allowlist.h"
#include "guard/setup/wiring.h"
#include "support/file.h"
#include "support/home.h"

static void check_policy(cJSON *findings)
{
    struct error error;
    AUTO_GUARD struct guard guard = {0};
    AUTO_ALLOWLIST struct allowlist allowlist = {0};
    if (guard_open(&guard, &error) && allowlist_load(&allowlist, &error))
        doctor_note(findings, "policy", DOCTOR_OK, NULL, "%zu files, and %d exceptions",
                    guard.policies.count, cJSON_GetArraySize(allowlist_entries(&allowlist)));
    else
        doctor_note(findings, "policy", DOCTOR_PROBLEM,
                    "mend or remove that file; until then hooks refuse every call", "%s",
                    error.text);
}

static bool verify_log(const char *folder, struct audit *audit, struct error *error)
{
    AUTO_KEY_LIST struct key_list keys = {0};
    return host_keys_load_public(&keys, error) &&
           audit_folder(folder, &(struct audit_options){.keys = &keys}, audit, error);
}

static void check_log(cJSON *findings)
{
    struct error error;
    AUTO_FREE char *folder = home_path(HOOK_LOG_CURRENT, &error);
    if (!folder || access(folder, F_OK) < 0)
        return;
    AUTO_FREE char *remedy = string_format(
        "make sure that the disk has room; to begin a new log, remove the link %s", folder);
    AUTO_FREE char *log = string_format("%s/" WITNESS_RECEIPTS_FILE, folder);
    AUTO_AUDIT struct audit audit = {0};
    if ((access(log, W_OK) == 0 || fail_errno(&error, "cannot write %s", log)) &&
        verify_log(folder, &audit, &error))
        doctor_note(findings, "hook log", DOCTOR_OK, NULL, "%" PRIu64 " valid receipts in %s",
                    audit.receipts, folder);
    else
        doctor_note(findings, "hook log", DOCTOR_PROBLEM, remedy, "%s", error.text);
}

/* What in a host's own files says that it will not run our hook, or has agreed to. */
static const struct consent {
    const char *host;
    const char *file;
    const char *text; /* without white space */
    bool is_needed;
    const char *remedy; /* or the host's next step */
} consents[] = {
    {"claude", "settings.json", "\"disableAllHooks\":true", false, "remove disableAllHooks there"},
    {"codex", "config.toml", "hooks.json:pre_tool_use:", .is_needed = true},
    {"codex", "config.toml", "\nhooks=false", false, "remove 'hooks = false' there"},
    {"openclaw", "openclaw.json", "rvm", .is_needed = true},
    {"hermes", "config.yaml", "rvm", .is_needed = true},
};

static bool file_says(const char *path, const char *text)
{
    struct error absent;
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer dense = {0};
    if (!file_read_text(path, 16 * MIB, &whole, &absent))
        return false;
    for (size_t i = 0; i < whole.length; i++) {
        if (whole.data[i] != ' ' && whole.data[i] != '\t')
            buffer_put_u8(&dense, whole.data[i]);
    }
    return strstr(buffer_string(&dense), text) != NULL;
}

static bool check_consent(cJSON *findings, const struct host *host)
{
    for (const struct consent *each = consents; each < consents + COUNT_OF(consents); each++) {
        struct error error;
        AUTO_FREE char *path =
            strcmp(each->host, host->name) == 0 ? host_path(host, each->file, &error) : NULL;
        if (!path || file_says(path, each->text) == each->is_needed)
            continue;
        doctor_note(findings, "hooks", DOCTOR_PROBLEM, each->remedy ?: host->next_step,
                    "%s is wired, but by %s it will not run the hook", host->title, path);
        return false;
    }
    return true;
}

static void check_host(cJSON *findings, const struct host *host)
{
    enum wiring_state state;
    struct error error;
    AUTO_FREE char *remedy = string_format("run 'rvm setup %s'", host->name);
    if (!wiring_apply(host, WIRING_LOOK, &state, &error))
        doctor_note(findings, "hooks", DOCTOR_PROBLEM, remedy, "%s", error.text);
    else if (state == WIRING_ABSENT)
        doctor_note(findings, "hooks", DOCTOR_WARNING, remedy, "%s is here, and is not wired",
                    host->title);
    else if (state == WIRING_STALE)
        doctor_note(findings, "hooks", DOCTOR_PROBLEM, remedy,
                    "%s is wired to another rvm or state folder, or its hook was edited",
                    host->title);
    else if (check_consent(findings, host))
        doctor_note(findings, "hooks", DOCTOR_OK, NULL, "%s is wired", host->title);
}

void doctor_check_hooks(cJSON *findings)
{
    check_policy(findings);
    check_log(findings);
    bool has_host = false;
    for (size_t i = 0; host_at(i); i++) {
        if (!host_is_present(host_at(i)))
            continue;
        check_host(findings, host_at(i));
        has_host = true;
    }
    if (!has_host)
        doctor_note(findings, "hooks", DOCTOR_OK, NULL, "no coding agent was found on this host");
}
