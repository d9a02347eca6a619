#include "rvf/pack.h"

#include <stdlib.h>
#include <string.h>

#include "rvf/archive.h"
#include "rvf/erofs.h"
#include "rvf/kernel.h"
#include "rvf/oci/merge.h"
#include "rvf/program.h"
#include "rvf/segment.h"
#include "support/file.h"
#include "support/text.h"

struct loose_file {
    char *source;
    const struct tree_node *node;
};

struct loose_files {
    struct gatherer gatherer;
    struct loose_file *files;
    size_t count;
};

static void loose_files_release(struct loose_files *loose)
{
    for (size_t i = 0; i < loose->count; i++)
        free(loose->files[i].source);
    free(loose->files);
    gather_release(&loose->gatherer);
}

static bool gather_folder(struct gatherer *gatherer, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(error, ERROR_USAGE, "%s is not a folder; --add FILE:GUEST_PATH takes a file",
                    path);
    return gather_path(gatherer, path, "/", error);
}

static bool gather_addition(struct gatherer *gatherer, const char *addition, struct error *error)
{
    const char *colon = strstr(addition, ":/");
    if (!colon || colon == addition)
        return fail(error, ERROR_USAGE,
                    "--add %s: expected DIR:GUEST_DIR with an absolute GUEST_DIR, as in src:/app",
                    addition);
    AUTO_FREE char *host_path = span_to_string(span_of(addition, (size_t)(colon - addition)));
    return gather_path(gatherer, host_path, &colon[1], error);
}

static const struct tree_node *find_entry(struct tree *tree, const struct run_spec *run,
                                          const char *program)
{
    if (strchr(program, '/')) {
        const char *start = *program != '/' && run->workdir ? run->workdir : "";
        AUTO_FREE char *path = string_format("%s/%s", start, program);
        return tree_find(tree, tree->root, path);
    }
    struct reader folders = reader_of(span_of_string(RUN_DEFAULT_PATH));
    for (size_t i = 0; i < run->env.count; i++) {
        struct reader variable = reader_of(span_of_string(run->env.items[i]));
        if (reader_accept(&variable, "PATH="))
            folders = variable;
    }
    const struct tree_node *node = NULL;
    while (!node && !reader_done(&folders)) {
        AUTO_FREE char *folder = span_to_string(reader_until(&folders, ':'));
        AUTO_FREE char *path = string_format("%s/%s", folder, program);
        node = tree_find(tree, tree->root, path);
    }
    return node;
}

/* Only a warning, since a base or a granted folder may hold the program. */
static void check_entry(struct gatherer *gatherer, const struct run_spec *run)
{
    const struct string_list *command = run->entry.count > 0 ? &run->entry : &run->args;
    if (command->count == 0)
        return;
    const char *program = command->items[0];
    const struct tree_node *node = find_entry(&gatherer->tree, run, program);
    cJSON *warnings = gatherer->exclusions.warnings;
    if (node && !(S_ISREG(node->mode) && node->mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        json_add_format(warnings, NULL, "the entry point %s is not an executable file", program);
    if (!node && !run->base_name && !span_starts_with(span_of_string(program), "/agent/"))
        json_add_format(warnings, NULL,
                        "the entry point %s is not in the root; add it with --with or --add",
                        program);
}

static bool put_large(struct writer *writer, struct manifest *manifest, const struct recipe *recipe,
                      enum payload_role role, const char *source, struct pouring pouring,
                      struct error *error)
{
    if (pouring.length > SEGMENT_PORTABLE_PAYLOAD)
        json_add_format(recipe->exclusions.warnings, NULL,
                        "%s is larger than %zu GiB, which other readers of RVF may refuse", source,
                        SEGMENT_PORTABLE_PAYLOAD / GIB);
    return writer_pour_payload(writer, manifest, role, source, pouring, error);
}

static bool pour_root(const void *draft, struct sink sink, struct error *error)
{
    return erofs_pour(draft, sink, error);
}

static bool pour_file(const void *node, struct sink sink, struct error *error)
{
    return tree_pour(node, sink, error);
}

static bool put_root(struct writer *writer, struct manifest *manifest, const struct recipe *recipe,
                     struct error *error)
{
    const struct run_spec *run = &manifest->run;
    AUTO_GATHERER struct gatherer gatherer = {0};
    gather_start(&gatherer, &recipe->exclusions);
    gatherer.leaves_on_disk = true;
    gatherer.over_base = run->base_name != NULL;
    if (recipe->image && !merge_layers(&gatherer, recipe->image, error))
        return false;
    if (recipe->root && !gather_folder(&gatherer, recipe->root, error))
        return false;
    for (size_t i = 0; i < recipe->additions.count; i++) {
        if (!gather_addition(&gatherer, recipe->additions.items[i], error))
            return false;
    }
    for (size_t i = 0; i < recipe->programs.count; i++) {
        if (!program_add(&gatherer, recipe->programs.items[i], error))
            return false;
    }
    check_entry(&gatherer, run);
    bool has_root =
        recipe->image || recipe->root || recipe->additions.count > 0 || recipe->programs.count > 0;
    if (!has_root && !recipe->from && !run->base_name && run->entry.count == 0)
        json_add_string(recipe->exclusions.warnings, NULL,
                        "it holds nothing to run; give --root, --add, --with, --from or --base");
    AUTO_EROFS_DRAFT struct erofs_draft draft = {0};
    return !has_root || (erofs_draft(&draft, &gatherer.tree, error) &&
                         put_large(writer, manifest, recipe, PAYLOAD_ROOT, "root.erofs",
                                   (struct pouring){pour_root, &draft, draft.length}, error));
}

static bool list_files(struct loose_files *loose, const struct tree_node *folder,
                       const char *prefix, struct error *error)
{
    for (size_t i = 0; i < folder->entry_count; i++) {
        const struct tree_node *node = folder->entries[i].node;
        AUTO_FREE char *source =
            string_format("%s%s%s", prefix, *prefix ? "/" : "", folder->entries[i].name);
        if (S_ISDIR(node->mode)) {
            if (!list_files(loose, node, source, error))
                return false;
        } else if (!S_ISREG(node->mode)) {
            json_add_format(loose->gatherer.exclusions.warnings, NULL,
                            "left out %s: --from takes only regular files", source);
        } else if (!text_is_utf8(span_of_string(source))) {
            return fail(error, ERROR_USAGE, "the name %s is not UTF-8; rename it, or use --add",
                        source);
        } else {
            loose->files = memory_grow(loose->files, loose->count, sizeof *loose->files);
            loose->files[loose->count++] = (struct loose_file){TAKE(source), node};
        }
    }
    return true;
}

static int by_source(const void *a, const void *b)
{
    return strcmp(((const struct loose_file *)a)->source, ((const struct loose_file *)b)->source);
}

static bool put_files(struct writer *writer, struct manifest *manifest, const struct recipe *recipe,
                      struct loose_files *loose, struct error *error)
{
    gather_start(&loose->gatherer, &recipe->exclusions);
    loose->gatherer.leaves_on_disk = true;
    if (!gather_folder(&loose->gatherer, recipe->from, error) ||
        !list_files(loose, loose->gatherer.tree.root, "", error))
        return false;
    if (loose->count == 0)
        return fail(error, ERROR_NOT_FOUND, "%s holds no files; leave out --from", recipe->from);
    if (loose->count > MANIFEST_MAX_FILES)
        return fail(error, ERROR_IO, "%s holds more than %d files; use --add for so many",
                    recipe->from, MANIFEST_MAX_FILES);
    qsort(loose->files, loose->count, sizeof *loose->files, by_source);
    for (size_t i = 0; i < loose->count; i++) {
        const struct loose_file *file = &loose->files[i];
        if (!put_large(writer, manifest, recipe, PAYLOAD_FILE, file->source,
                       (struct pouring){pour_file, file->node, tree_size(file->node)}, error))
            return false;
    }
    return true;
}

static bool put_kernel(struct writer *writer, struct manifest *manifest, const char *path,
                       struct error *error)
{
    AUTO_BUFFER struct buffer file = {0};
    if (!file_read(path, KERNEL_MAX_SIZE, &file, error))
        return fail_within(error, "--kernel");
    if (!kernel_check(buffer_span(&file), error))
        return fail_within(error, "--kernel %s", path);
    AUTO_BUFFER struct buffer payload = {0};
    kernel_wrap(&payload, buffer_span(&file));
    return writer_put_payload(writer, manifest, PAYLOAD_KERNEL, "kernel", buffer_span(&payload),
                              error);
}

static bool put_state(struct writer *writer, struct manifest *manifest, const struct recipe *recipe,
                      struct error *error)
{
    if (!manifest->classes.has[CLASS_STATE])
        return fail(error, ERROR_USAGE, "--state needs --cap %s, or nobody could grant it",
                    class_name(CLASS_STATE));
    struct stat status;
    if (stat(recipe->state, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(error, ERROR_USAGE, "--state %s: it is not a folder", recipe->state);
    AUTO_GATHERER struct gatherer gatherer = {0};
    AUTO_BUFFER struct buffer archive = {0};
    gather_start(&gatherer, &recipe->exclusions);
    if (!gather_path(&gatherer, recipe->state, "/", error) ||
        !archive_put_tree(&archive, &gatherer.tree, error))
        return fail_within(error, "--state");
    return writer_put_payload(writer, manifest, PAYLOAD_STATE, "state.files", buffer_span(&archive),
                              error);
}

bool pack(struct writer *writer, struct manifest *manifest, const struct recipe *recipe,
          struct error *error)
{
    AUTO(loose_files_release) struct loose_files loose = {0};
    writer_declare(writer, &manifest->classes);
    bool packed = put_root(writer, manifest, recipe, error) &&
                  (!recipe->from || put_files(writer, manifest, recipe, &loose, error)) &&
                  (!recipe->policy || writer_put_payload(writer, manifest, PAYLOAD_POLICY,
                                                         "policy.cedar", *recipe->policy, error)) &&
                  (!recipe->kernel || put_kernel(writer, manifest, recipe->kernel, error)) &&
                  (!recipe->state || put_state(writer, manifest, recipe, error)) &&
                  writer_seal(writer, manifest, recipe->about, error);
    manifest->payload_count = 0; /* their names end with `loose` */
    return packed;
}
