/* Redirections: the files that they open, and the text that they carry. */
#include <ctype.h>

#include "guard/shell/walk.h"

static bool is_descriptor(struct span word)
{
    struct reader reader = reader_of(word);
    reader_take_while(&reader, isdigit);
    reader_accept(&reader, "-");
    return reader_done(&reader) || word_has_gap(word);
}

/* Where a step's standard output goes, if that is a file. */
struct destination {
    struct span path;
    bool appends;
    struct buffer text;
};

static void redirect(struct walk *walk, const struct redirection *redirection,
                     struct destination *destination)
{
    enum redirection_kind kind = redirection->kind;
    struct span target = expand_whole(walk, redirection->target);
    if (walk->stopped || (kind == REDIRECT_DUPLICATE && is_descriptor(target)))
        return;
    if (kind == REDIRECT_STRING || kind == REDIRECT_DOCUMENT) {
        walk->input = redirection->is_standard ? target : walk->input;
        return;
    }
    struct span path = walk_path(walk, target);
    enum action action = kind == REDIRECT_READ ? ACTION_FS_READ : ACTION_FS_WRITE;
    walk->stopped = walk->stopped || !walk->observer->file(walk->observer->context, action, path);
    if (!redirection->is_standard)
        return;
    if (kind == REDIRECT_READ) {
        const struct definition *file = definition_find(walk, walk->files, path);
        walk->input = span_is(path, "/dev/null") ? span_of_string("") : word_of_gap(GAP_ANY);
        walk->input = file ? file->text : walk->input;
    } else if (!span_is(path, "/dev/stdout")) {
        destination->path = path;
        destination->appends = kind == REDIRECT_APPEND;
        walk->output = &destination->text;
    }
}

/* The script may go on to run the file. */
static void remember_file(struct walk *walk, const struct destination *destination)
{
    if (span_starts_with(destination->path, "/dev/"))
        return;
    const struct definition *old = definition_find(walk, walk->files, destination->path);
    AUTO_BUFFER struct buffer text = {0};
    if (old && destination->appends && walk_spend(walk, old->text.length))
        buffer_put(&text, old->text);
    buffer_put(&text, buffer_span(&destination->text));
    definition_add(walk, &walk->files, destination->path)->text =
        arena_copy(&walk->arena, buffer_span(&text));
}

void redirect_and_follow(struct walk *walk, const struct step *step)
{
    struct span input = walk->input;
    struct buffer *output = walk->output;
    struct destination destination = {0};
    for (const struct redirection *each = step->redirections; each; each = each->next)
        redirect(walk, each, &destination);
    walk_unredirected(walk, step);
    if (destination.path.length > 0)
        remember_file(walk, &destination);
    buffer_release(&destination.text);
    walk->input = input;
    walk->output = output;
}
