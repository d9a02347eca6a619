/* Follows an entry point as Linux and the dynamic loader would, through the agent and its base. */
#include <limits.h>
#include <stdlib.h>

#include "rvf/base.h"
#include "rvf/elf.h"
#include "rvf/library.h"
#include "supply/vet/vetting.h"
#include "support/file.h"

#define MAX_SCRIPT_DEPTH 4
#define MAX_SCRIPT_LINE 256
#define MAX_OBJECTS 1024
#define MAX_SEARCH_PATH (16 * KIB)
#define MAX_WORK (4 * MIB) /* in parts of paths; an honest program needs some thousands */
#define BYTES_PER_STEP 256
#define EXECUTABLE (S_IXUSR | S_IXGRP | S_IXOTH)
#define LOADER_CACHE "/etc/ld.so.cache"
#define MUSL_FOLDERS_FILE "/etc/ld-musl-x86_64.path"
#define USUAL_FOLDERS \
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib:"

/* The program, or a library. */
struct object {
    char *name;              /* as it was asked for */
    char *path;              /* NULL if it is missing, or is the loader */
    struct buffer inherited; /* the RPATHs of those that led to it */
};

struct search {
    struct contents contents;
    const struct plan *plan;
    struct probe *check;
    bool is_musl;
    struct object objects[MAX_OBJECTS]; /* in the order of loading, which is breadth first */
    size_t object_count;
};

static bool is_exhausted(const struct search *search)
{
    return search->contents.tree.steps > MAX_WORK;
}

/* Counts bytes that were copied or searched as work too. */
static void charge(struct search *search, size_t bytes)
{
    search->contents.tree.steps += bytes / BYTES_PER_STEP;
}

static const char *variable(const struct search *search, const char *name_and_sign)
{
    const struct environment *environment = &search->plan->environment;
    for (size_t i = 0; i < environment->count; i++) {
        if (span_starts_with(span_of_string(environment->items[i]), name_and_sign))
            return &environment->items[i][strlen(name_and_sign)];
    }
    return "";
}

static char *absolute(const struct search *search, const char *path)
{
    return *path == '/' ? string_copy(path) : string_format("%s/%s", search->plan->workdir, path);
}

static struct tree_node *find_file(struct search *search, const char *path)
{
    AUTO_FREE char *whole = absolute(search, path);
    struct tree *tree = &search->contents.tree;
    charge(search, strlen(whole));
    if (is_exhausted(search) || strlen(path) >= PATH_MAX)
        return NULL;
    struct tree_node *node = tree_find(tree, tree->root, whole);
    return node && S_ISREG(node->mode) ? node : NULL;
}

static struct span read_file(struct search *search, const char *path, struct buffer *room)
{
    const struct tree_node *node = find_file(search, path);
    struct span bytes = node ? contents_bytes(&search->contents, node, room) : (struct span){0};
    charge(search, room->length);
    return bytes;
}

static bool is_library(struct search *search, const char *path)
{
    const struct tree_node *node = find_file(search, path);
    return node && elf_is_for_guest(contents_file(&search->contents, node)->bytes);
}

static bool is_program(struct search *search, const char *path)
{
    const struct tree_node *node = find_file(search, path);
    return node && node->mode & EXECUTABLE;
}

static char *seek(struct search *search, struct span folders, const char *name,
                  bool (*suits)(struct search *, const char *))
{
    folders.length = size_min(folders.length, MAX_SEARCH_PATH);
    for (struct reader rest = reader_of(folders); !reader_done(&rest) && !is_exhausted(search);) {
        AUTO_FREE char *folder = span_to_string(reader_until(&rest, ':'));
        AUTO_FREE char *path = folder && *folder ? string_format("%s/%s", folder, name) : NULL;
        if (path && suits(search, path))
            return TAKE(path);
    }
    return NULL;
}

/* The cache ends in a table of strings, among which is each library's path. */
static char *seek_in_cache(struct search *search, const char *name)
{
    AUTO_BUFFER struct buffer room = {0};
    struct span cache = read_file(search, LOADER_CACHE, &room);
    cache.length = size_min(cache.length, MIB);
    charge(search, cache.length);
    for (struct reader rest = reader_of(cache); !reader_done(&rest);) {
        struct span string = reader_until(&rest, '\0');
        if (!span_starts_with(string, "/"))
            continue;
        charge(search, BYTES_PER_STEP);
        AUTO_FREE char *path = span_to_string(string);
        if (strcmp(strrchr(path, '/') + 1, name) == 0 && is_library(search, path))
            return TAKE(path);
    }
    return NULL;
}

static void put_system_folders(struct search *search, struct buffer *out)
{
    AUTO_BUFFER struct buffer room = {0};
    struct span listed = read_file(search, MUSL_FOLDERS_FILE, &room);
    for (size_t i = 0; search->is_musl && i < size_min(listed.length, MAX_SEARCH_PATH); i++)
        buffer_put_u8(out, listed.data[i] == '\n' ? ':' : listed.data[i]);
    buffer_put_string(out, search->is_musl ? ":/lib:/usr/local/lib:/usr/lib:" : USUAL_FOLDERS);
}

static bool is_loaded(const struct search *search, const char *name)
{
    for (size_t i = 0; i < search->object_count; i++) {
        if (strcmp(search->objects[i].name, name) == 0)
            return true;
    }
    /* musl's loader is its C library too. */
    return search->is_musl && span_starts_with(span_of_string(name), "libc.");
}

/* Takes `path`. */
static void add_object(struct search *search, const char *name, char *path, struct span inherited)
{
    struct object *object = &search->objects[search->object_count++];
    *object = (struct object){string_copy(name), path, {0}};
    buffer_put(&object->inherited,
               span_of(inherited.data, size_min(inherited.length, MAX_SEARCH_PATH)));
}

static void follow_object(struct search *search, struct object *object)
{
    AUTO_BUFFER struct buffer room = {0};
    AUTO_ELF_NEEDS struct elf_needs needs = {0};
    if (!elf_read_needs(read_file(search, object->path, &room), &needs)) {
        probe_fail(search->check, "%s is a malformed ELF file", object->path);
        return;
    }
    AUTO_FREE char *origin = file_folder_of(object->path);
    AUTO_BUFFER struct buffer folders = {0};
    library_path_expand(&object->inherited, needs.rpath, origin);
    if (!needs.runpath)
        buffer_put(&folders, buffer_span(&object->inherited));
    buffer_put_format(&folders, "%s:", variable(search, "LD_LIBRARY_PATH="));
    library_path_expand(&folders, needs.runpath, origin);
    put_system_folders(search, &folders);
    charge(search, folders.length + object->inherited.length);

    for (size_t i = 0; i < needs.libraries.count && !is_exhausted(search); i++) {
        const char *name = needs.libraries.items[i];
        if (search->object_count == MAX_OBJECTS || i == MAX_OBJECTS ||
            strnlen(name, PATH_MAX) == PATH_MAX) {
            probe_fail(search->check, "%s needs more than a loader would give it", object->path);
            return;
        }
        charge(search, search->object_count * strlen(name));
        if (is_loaded(search, name))
            continue;
        char *path = !strchr(name, '/') ? seek(search, buffer_span(&folders), name, is_library)
                     : is_library(search, name) ? string_copy(name)
                                                : NULL;
        if (!path && !search->is_musl)
            path = seek_in_cache(search, name);
        if (!path && !is_exhausted(search))
            probe_fail(search->check, "%s needs the library %s, which is missing", object->path,
                       name);
        add_object(search, name, path, buffer_span(&object->inherited));
    }
}

/* A program's $ORIGIN is where it really is, so the links that end its path are followed. */
static char *real_place(struct search *search, const char *program)
{
    struct tree *tree = &search->contents.tree;
    char *path = absolute(search, program);
    for (unsigned links = 0; links < TREE_MAX_SYMLINKS; links++) {
        AUTO_FREE char *folder = string_copy(path);
        char *name = strrchr(folder, '/');
        *name++ = '\0';
        const struct tree_node *parent = tree_find(tree, tree->root, folder);
        struct tree_node *link = parent ? tree_child(parent, name) : NULL;
        if (!link || !S_ISLNK(link->mode))
            break;
        const char *target = buffer_string(&link->content);
        free(path);
        path = *target == '/' ? string_copy(target) : string_format("%s/%s", folder, target);
    }
    return path;
}

static void follow_elf(struct search *search, const char *path, struct span bytes)
{
    AUTO_ELF_NEEDS struct elf_needs needs = {0};
    if (!elf_is_for_guest(bytes) || !elf_read_needs(bytes, &needs)) {
        probe_fail(search->check, "%s is neither a script nor a program for x86-64", path);
        return;
    }
    if (!needs.interpreter)
        return;
    if (!is_library(search, needs.interpreter) || !is_program(search, needs.interpreter))
        probe_fail(search->check, "%s needs the loader %s, which is missing or not executable",
                   path, needs.interpreter);
    search->is_musl = strstr(needs.interpreter, "ld-musl") != NULL;
    add_object(search, strrchr(needs.interpreter, '/') ? strrchr(needs.interpreter, '/') + 1 : "",
               NULL, (struct span){0});
    add_object(search, path, real_place(search, path), (struct span){0});
    for (size_t i = 0; i < search->object_count && !is_exhausted(search); i++) {
        if (search->objects[i].path)
            follow_object(search, &search->objects[i]);
    }
    while (search->object_count > 0) {
        struct object *object = &search->objects[--search->object_count];
        free(object->name);
        free(object->path);
        buffer_release(&object->inherited);
    }
}

static void follow_program(struct search *search, const char *program, unsigned depth);

static void follow_script(struct search *search, const char *path, struct span line, unsigned depth)
{
    AUTO_FREE char *words = line.length < MAX_SCRIPT_LINE ? span_to_string(line) : NULL;
    char *rest = NULL;
    const char *interpreter = words ? strtok_r(words, " \t", &rest) : NULL;
    if (!interpreter || !strchr(interpreter, '/') || depth == MAX_SCRIPT_DEPTH) {
        probe_fail(search->check, "the #! line of %s does not lead to a program", path);
        return;
    }
    follow_program(search, interpreter, depth + 1);
    if (strcmp(strrchr(interpreter, '/'), "/env") != 0)
        return;
    /* env runs its first word that is neither an option nor a variable. */
    const char *word;
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word && (*word == '-' || strchr(word, '=')));
    if (word)
        follow_program(search, word, depth + 1);
}

static void follow_program(struct search *search, const char *program, unsigned depth)
{
    struct span folders = span_of_string(variable(search, "PATH="));
    AUTO_FREE char *path =
        strchr(program, '/') ? string_copy(program) : seek(search, folders, program, is_program);
    if (!path || !is_program(search, path)) {
        probe_fail(search->check, "%s is %s", program,
                   !path                     ? "not on its PATH"
                   : find_file(search, path) ? "not executable"
                                             : "missing");
        return;
    }
    AUTO_BUFFER struct buffer room = {0};
    struct reader bytes = reader_of(read_file(search, path, &room));
    if (reader_accept(&bytes, "#!"))
        follow_script(search, path, reader_until(&bytes, '\n'), depth);
    else
        follow_elf(search, path, bytes.rest);
}

void vet_entry(struct vetting *vetting)
{
    const struct vet_settings *settings = vetting->settings;
    struct plan *plan = &vetting->plan;
    struct acceptance signers = {.keys = settings->keys.keys, .key_count = settings->keys.count};
    AUTO_FREE struct search *search = memory_new(1, sizeof *search);
    search->plan = plan;
    search->check = &vetting->checks[PROBE_ENTRY];
    struct error error;
    if (base_load(&plan->base, &plan->agent, settings->run.base, &signers, &error) &&
        plan_entry(plan, &settings->run, &error) &&
        (!plan->base.path || contents_add(&search->contents, &plan->base, &error)) &&
        contents_add(&search->contents, &plan->agent, &error)) {
        follow_program(search, plan->arguments.items[0], 0);
        if (is_exhausted(search))
            probe_fail(search->check,
                       "the search for what %s needs goes on too long; shorten its paths",
                       plan->arguments.items[0]);
        probe_pass(search->check, "%s is there, with all that it needs to start",
                   plan->arguments.items[0]);
    } else {
        probe_fail(search->check, "%s", error.text);
    }
    contents_release(&search->contents);
}
