#include "guard/hooks/self.h"

#include <stdlib.h>
#include <unistd.h>

#include "guard/host.h"
#include "policy/command/reading.h"
#include "policy/path.h"
#include "support/home.h"

#define ASK_USER "ask the user to do it in their own terminal"
/* What the judge puts in a path for a part that it cannot know, and for all that a folder holds. */
#define UNKNOWN "\u2026"

static const struct guard_rule approving = {
    "rvm.approve", "only the user may approve a call, or change what rvm allows", ASK_USER};
static const struct guard_rule changing = {
    "rvm.state", "it reaches rvm's own keys, policy or receipts", ASK_USER};
static const struct guard_rule unwiring = {
    "rvm.wiring", "it would change rvm's program, or the file that makes an agent ask it",
    ASK_USER};

/* rvm's verbs that give authority or keep the guard, with the actions of each that only report. */
static const struct {
    const char *verb;
    const char *reports; /* NULL if it changes something with no action too */
} verbs[] = {
    {"allow-once", NULL},
    {"grant", NULL},
    {"hook", NULL},
    {"setup", NULL},
    {"uninstall", NULL},
    {"key", "show"},
    {"allowlist", "list"},
    {"packs", "list show"},
    {"trust", "list"},
    {"state", "list export"},
    {"policy", "show check suggest schema"},
};

/* And those that only read the files which they are given. */
static const char readers[] = "witness attest inspect validate verify explain scan policy run";

/* Programs that change no file which they are given, but in ways that the judge knows. */
static const char lookers[] =
    "ls stat cat head tail less more grep egrep rg jq wc diff cmp file du df tree echo printf "
    "cd pushd test [ [[ realpath readlink dirname basename sha256sum sed awk sort cp export";

/* Programs whose arguments are code or keystrokes, which the judge does not follow. */
static const char runners[] = "python python3 node deno bun perl ruby php lua script expect "
                              "unbuffer socat tmux screen";

void self_release(struct self *self)
{
    arena_release(&self->arena);
}

/* By the name that it was given, which it takes, and by its real one. */
static void add_place(struct self *self, char *name, bool is_state)
{
    AUTO_FREE char *given = name;
    AUTO_FREE char *here = given && *given != '/' ? getcwd(NULL, 0) : NULL;
    AUTO_FREE char *real = given ? realpath(given, NULL) : NULL;
    const char *names[] = {given, real};
    for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
        struct span path = word_as_path(arena_copy(&self->arena, span_of_string(names[i])),
                                        span_of_string(here ?: "/"), &self->arena);
        INVARIANT(self->count < SELF_MAX_PLACES);
        self->places[self->count++] = (struct self_place){path, is_state};
    }
}

static void find_places(struct self *self, bool with_wiring)
{
    struct error unknown;
    if (self->count == 0)
        add_place(self, home_path("", &unknown), true);
    if (!with_wiring || self->has_wiring)
        return;
    self->has_wiring = true;
    add_place(self, home_companion("rvm", &unknown), false);
    for (size_t i = 0; host_at(i); i++) {
        const struct host *host = host_at(i);
        /* The others of that folder's plugins are the user's. */
        bool is_shared = host->wiring == WIRING_PLUGIN && !strchr(host->file, '/');
        AUTO_FREE char *file = string_format("%s%s", host->file, is_shared ? "/rvm.js" : "");
        add_place(self, host_path(host, file, &unknown), false);
    }
}

/* Such as $RVM_HOME/allowlist.json, where the variable's value cannot be seen. */
static bool may_be_state(struct span path)
{
    return span_contains(path, UNKNOWN) &&
           (word_is_among(path_name(path), "allowlist.json packs.json " HOST_KEY_FILE) ||
            span_contains(path, UNKNOWN "/approvals/") ||
            span_contains(path, UNKNOWN "/hooks/current") ||
            span_contains(path, UNKNOWN "/hooks/log") ||
            (span_contains(path, UNKNOWN "/policy/") && span_contains(path_name(path), ".cedar")));
}

static const struct guard_rule *judge_file(struct self *self, enum action action, struct span path)
{
    bool reads = action == ACTION_FS_READ || action == ACTION_FS_LIST;
    struct span name = path_name(path);
    if (reads && !span_contains(name, ".key") && !span_is(name, UNKNOWN))
        return NULL;
    find_places(self, !reads);
    for (const struct self_place *place = self->places; place < &self->places[self->count];
         place++) {
        bool reaches = reads
                           ? place->is_state && span_equal(path_parent(path), place->path)
                           : path_is_within(path, place->path) ||
                                 (action == ACTION_FS_DELETE && path_is_within(place->path, path) &&
                                  access(arena_string(&self->arena, place->path), F_OK) == 0);
        if (reaches)
            return place->is_state ? &changing : &unwiring;
    }
    return may_be_state(path) ? &changing : NULL;
}

static bool is_guarded_verb(struct words args)
{
    if (args.count == 0 || (args.count == 2 && word_is_among(args.items[1], "--help -h --dry-run")))
        return false;
    struct words rest = words_after(args, 1);
    while (rest.count > 0 && word_is_among(rest.items[0], "--json --quiet"))
        rest = words_after(rest, 1);
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (span_is(args.items[0], verbs[i].verb))
            return !verbs[i].reports ||
                   (rest.count > 0 && !word_is_among(rest.items[0], verbs[i].reports));
    }
    return word_has_gap(args.items[0]);
}

static bool lies_in_state(const struct self *self, struct span path)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->places[i].is_state && path_is_within(path, self->places[i].path))
            return true;
    }
    return false;
}

static bool names_state(struct self *self, const struct command_resource *command, struct span word)
{
    struct span name;
    struct span value;
    if (span_starts_with(word, "-") && word_split_assignment(word, &name, &value))
        word = value;
    AUTO_ARENA struct arena arena = {0};
    struct span folder = command->place ? command->place->folder : (struct span){0};
    struct span path = word_shown(word_as_path(word, folder, &arena), &arena);
    return lies_in_state(self, path) || may_be_state(path);
}

static const struct guard_rule *judge_code(const struct self *self, struct span code)
{
    if (span_contains(code, "allow-once") ||
        (span_contains(code, "rvm") && span_contains(code, "allowlist")))
        return &approving;
    for (size_t i = 0; i < self->count; i++) {
        struct span path = self->places[i].path;
        if (self->places[i].is_state && code.length > 0 &&
            memmem(code.data, code.length, path.data, path.length))
            return &changing;
    }
    return span_contains(code, ".local/state/rvm") ? &changing : NULL;
}

static const struct guard_rule *judge_command(struct self *self,
                                              const struct command_resource *command)
{
    struct words args = {.items = command->args, .count = command->arg_count};
    bool is_rvm = word_is_among(command->program, "rvm rvm-kvm");
    if (is_rvm && is_guarded_verb(args))
        return &approving;
    if (is_rvm && args.count > 0 && word_is_among(args.items[0], readers))
        return NULL;
    if (word_is_among(command->program, lookers))
        return NULL;
    find_places(self, false);
    for (size_t i = 0; i < args.count; i++) {
        if (names_state(self, command, args.items[i]))
            return &changing;
    }
    return word_is_among(command->program, runners)
               ? judge_code(self, words_join(args, &self->arena))
               : NULL;
}

const struct guard_rule *self_objects(struct self *self, const struct request *request)
{
    return request->action == ACTION_PROCESS_EXEC
               ? judge_command(self, &request->command)
               : judge_file(self, request->action, request->file.path);
}
