#include "rvf/program.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rvf/elf.h"
#include "rvf/library.h"
#include "support/file.h"

#define MAX_SCRIPT_DEPTH 4
#define MAX_OBJECTS 1024
#define LOADER_CONFIGURATION "/etc/ld.so.conf"
#define USUAL_LIBRARY_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:"

/* A program or a library that is in the tree, and whose own libraries are yet to be added. */
struct object {
    const char *name; /* as it was asked for */
    char *origin;     /* its folder */
    struct span content;
    struct buffer rpath; /* what it inherits from the objects that led to it, and then its own */
};

struct process {
    struct gatherer *gatherer;
    char *loader_folder;
    struct buffer system_path;
    struct object objects[MAX_OBJECTS];
    size_t count;
};

static void process_release(struct process *process)
{
    for (size_t i = 0; i < process->count; i++) {
        free(process->objects[i].origin);
        buffer_release(&process->objects[i].rpath);
    }
    free(process->loader_folder);
    buffer_release(&process->system_path);
}

/* Of a file that was just read, so only a race makes this fall back on the path as it is. */
static char *real_folder_of(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return file_folder_of(real ? real : path);
}

/*
 * Gives the tree each folder and symlink that the host passes on its way along `path`, where the
 * tree has nothing of its own. So /lib stays a link to usr/lib. The host resolves the path, which
 * bounds the recursion unless the host changes meanwhile.
 */
static bool mirror_way(struct tree *tree, const char *path, unsigned depth, struct error *error)
{
    AUTO_FREE char *at = string_copy("/");
    for (struct reader rest = reader_of(span_of_string(path)); !reader_done(&rest);) {
        AUTO_FREE char *name = span_to_string(reader_until(&rest, '/'));
        AUTO_FREE char *next = string_format("%s/%s", at, name);
        struct tree_node *folder = tree_make_folders(tree, tree->root, at, error);
        if (!folder)
            return false;
        char target[PATH_MAX] = "";
        if (depth < TREE_MAX_SYMLINKS && readlink(next, target, sizeof target - 1) > 0) {
            if (!tree_child(folder, name))
                tree_link(folder, name, tree_new_symlink(tree, target));
            AUTO_FREE char *onward = string_format("%s/%s", *target == '/' ? "" : at, target);
            if (!mirror_way(tree, onward, depth + 1, error))
                return false;
        }
        free(at);
        at = realpath(next, NULL);
        if (!at)
            return fail_errno(error, "cannot resolve %s", path);
    }
    return true;
}

/* Afterwards the absolute `path` leads to this file in the tree, as it does on the host. */
static struct tree_node *mirror_file(struct gatherer *gatherer, const char *path,
                                     struct error *error)
{
    struct tree *tree = &gatherer->tree;
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    struct tree_node *node = gather_file(gatherer, real, error);
    /* A folder merges with a base's. The host's "/bin -> usr/bin" would hide the base's /bin. */
    if (!node || (!gatherer->over_base && !mirror_way(tree, path, 0, error)))
        return NULL;
    /* Programs share libraries. Keeping the first copy keeps its other names on the same bytes. */
    struct tree_node *old = tree_find(tree, tree->root, real);
    if (old && !old->on_disk && old->mode == node->mode &&
        span_equal(buffer_span(&old->content), buffer_span(&node->content))) {
        gather_discard(gatherer, node);
        node = old;
    } else if (!tree_place(tree, real, node, error)) {
        return NULL;
    }
    /* The tree may lack a symlink of the host's. By another, the file still finds its $ORIGIN. */
    bool reachable = tree_find(tree, tree->root, path) == node;
    return reachable || tree_place(tree, path, tree_new_symlink(tree, real), error) ? node : NULL;
}

/* The guest has no ld.so.cache, but every loader looks in the folder that it lives in. */
static bool show_to_loader(struct process *process, const char *name, struct tree_node *node,
                           struct error *error)
{
    struct tree *tree = &process->gatherer->tree;
    AUTO_FREE char *path = string_format("%s/%s", process->loader_folder, name);
    return tree_find(tree, tree->root, path) == node || tree_place(tree, path, node, error);
}

static bool add_library(struct process *process, const struct object *user, struct span own_path,
                        const char *name, struct error *error)
{
    for (size_t i = 0; i < process->count; i++) {
        if (strcmp(process->objects[i].name, name) == 0)
            return true;
    }
    if (process->count == MAX_OBJECTS)
        return fail(error, ERROR_IO, "it needs more than %d libraries", MAX_OBJECTS);
    AUTO_FREE char *path = *name == '/' ? string_copy(name) : library_find(own_path, name);
    bool is_system = !path;
    if (is_system)
        path = library_find(buffer_span(&process->system_path), name);
    if (!path)
        return fail(error, ERROR_NOT_FOUND, "%s needs %s, which is not on this host; install it",
                    user->name, name);
    struct tree_node *node = mirror_file(process->gatherer, path, error);
    if (!node || (is_system && !show_to_loader(process, name, node, error)))
        return false;
    struct object *object = &process->objects[process->count++];
    *object = (struct object){name, file_folder_of(path), buffer_span(&node->content), {0}};
    buffer_put(&object->rpath, buffer_span(&user->rpath));
    return true;
}

static bool add_loader(struct process *process, const char *loader, struct error *error)
{
    if (loader && *loader != '/')
        return fail(error, ERROR_TARGET, "its ELF interpreter %s is not an absolute path", loader);
    if (loader && !mirror_file(process->gatherer, loader, error))
        return false;
    process->loader_folder = loader ? real_folder_of(loader) : string_copy("/usr/lib");
    library_path_configured(&process->system_path, LOADER_CONFIGURATION);
    buffer_put_format(&process->system_path, "%s:" USUAL_LIBRARY_FOLDERS, process->loader_folder);
    return true;
}

static bool add_needs(struct process *process, struct object *object, struct error *error)
{
    AUTO_ELF_NEEDS struct elf_needs needs = {0};
    if (!elf_read_needs(object->content, &needs))
        return fail(error, ERROR_TARGET, "%s is neither a whole x86-64 ELF file nor a #! script",
                    object->name);
    if (!process->loader_folder && !add_loader(process, needs.interpreter, error))
        return false;

    /* An RPATH serves all that is loaded beneath its file. A RUNPATH serves only the file. */
    AUTO_BUFFER struct buffer inherited = TAKE(object->rpath);
    library_path_expand(&object->rpath, needs.rpath, object->origin);
    buffer_put(&object->rpath, buffer_span(&inherited));
    AUTO_BUFFER struct buffer runpath = {0};
    library_path_expand(&runpath, needs.runpath, object->origin);
    struct span own_path = buffer_span(needs.runpath ? &runpath : &object->rpath);
    for (size_t i = 0; i < needs.libraries.count; i++) {
        if (!add_library(process, object, own_path, needs.libraries.items[i], error))
            return false;
    }
    return true;
}

/* Breadth first, as the loader goes: the first file to need a name decides which library it is. */
static bool add_libraries(struct gatherer *gatherer, const char *path, struct span content,
                          struct error *error)
{
    AUTO(process_release) struct process process = {.gatherer = gatherer, .count = 1};
    process.objects[0] = (struct object){path, real_folder_of(path), content, {0}};
    for (size_t i = 0; i < process.count; i++) {
        if (!add_needs(&process, &process.objects[i], error))
            return false;
    }
    return true;
}

static char *absolute(const char *path, struct error *error)
{
    if (*path == '/')
        return string_copy(path);
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here)
        error_set_errno(error, "cannot find the current folder");
    return here ? string_format("%s/%s", here, path) : NULL;
}

static char *locate(const char *program, struct error *error)
{
    if (strchr(program, '/'))
        return absolute(program, error);
    const char *search_path = getenv("PATH");
    struct reader rest = reader_of(span_of_string(search_path ? search_path : "/usr/bin:/bin"));
    while (!reader_done(&rest)) {
        AUTO_FREE char *folder = span_to_string(reader_until(&rest, ':'));
        AUTO_FREE char *path = string_format("%s/%s", *folder ? folder : ".", program);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return absolute(path, error);
    }
    error_set(error, ERROR_NOT_FOUND, "%s is not on PATH; install it, or give its path", program);
    return NULL;
}

static bool add_program(struct gatherer *gatherer, const char *program, unsigned depth,
                        struct error *error);

static bool add_interpreter(struct gatherer *gatherer, struct span line, unsigned depth,
                            struct error *error)
{
    AUTO_FREE char *words = span_to_string(line);
    char *rest = NULL;
    const char *interpreter = words ? strtok_r(words, " \t", &rest) : NULL;
    if (!interpreter || *interpreter != '/' || depth == MAX_SCRIPT_DEPTH)
        return fail(error, ERROR_TARGET,
                    "its #! line does not lead to a program by an absolute path");
    if (!add_program(gatherer, interpreter, depth + 1, error))
        return false;
    if (strcmp(strrchr(interpreter, '/'), "/env") != 0)
        return true;
    /* env runs its first word that is neither an option nor a variable. */
    for (const char *word; (word = strtok_r(NULL, " \t", &rest));) {
        if (*word != '-' && !strchr(word, '='))
            return add_program(gatherer, word, depth + 1, error);
    }
    return true;
}

static bool add_program(struct gatherer *gatherer, const char *program, unsigned depth,
                        struct error *error)
{
    AUTO_FREE char *path = locate(program, error);
    const struct tree_node *node = path ? mirror_file(gatherer, path, error) : NULL;
    if (!node)
        return false;
    struct reader content = reader_of(buffer_span(&node->content));
    if (reader_accept(&content, "#!"))
        return add_interpreter(gatherer, reader_until(&content, '\n'), depth, error);
    return add_libraries(gatherer, path, content.rest, error);
}

bool program_add(struct gatherer *gatherer, const char *program, struct error *error)
{
    return add_program(gatherer, program, 0, error) || fail_within(error, "cannot add %s", program);
}
