/* Wiring a host that loads plugins: files of our own, made from those in plugins/. */
#include <errno.h>
#include <unistd.h>

#include "guard/setup/job.h"
#include "support/file.h"

/* Every file has this, and one that lacks it is not ours to replace or remove. */
#define OUR_MARK "Written by 'rvm setup'"
#define COMMAND_BLANK "['rvm']"
#define ASK_BLANK "/* global ask */\n"

static const struct template
{
    const char *name; /* HOST-FILE */
    const char *text;
}
templates[] = {
#define EMBEDDED(name, text) {name, text},
#include "guard/plugins.inc"
};

static const char *shared_text(void)
{
    size_t i = 0;
    while (strcmp(templates[i].name, "ask.mjs") != 0)
        i++;
    return templates[i].text;
}

static void fill_in(struct buffer *out, const char *text, const struct wiring_job *job)
{
    for (struct reader reader = reader_of(span_of_string(text)); !reader_done(&reader);) {
        if (reader_accept(&reader, ASK_BLANK)) {
            fill_in(out, shared_text(), job);
        } else if (reader_accept(&reader, COMMAND_BLANK)) {
            AUTO_JSON cJSON *holder = json_new_array();
            string_list_to_json(holder, NULL, &job->words);
            json_put_compact(out, holder->child);
        } else if (reader_accept(&reader, "export function ask")) {
            /* OpenCode takes every export for a plugin. */
            buffer_put_string(out, "function ask");
        } else {
            buffer_put_u8(out, reader_u8(&reader));
        }
    }
}

/* NULL if the template is another host's. Hosts look for .js, and read it as a module. */
static char *path_of(const struct template *template, const struct wiring_job *job)
{
    struct reader name = reader_of(span_of_string(template->name));
    if (!span_is(reader_until(&name, '-'), job->host->name))
        return NULL;
    char *path = string_format("%s/%s", job->path, (const char *)name.rest.data);
    char *extension = strrchr(path, '.');
    if (!strcmp(extension, ".mjs"))
        memcpy(extension, ".js", sizeof ".js");
    return path;
}

static bool do_file(const struct wiring_job *job, enum wiring_order order, const char *path,
                    const char *text, enum wiring_state *state, struct error *error)
{
    AUTO_BUFFER struct buffer wanted = {0};
    AUTO_BUFFER struct buffer found = {0};
    fill_in(&wanted, text, job);
    bool exists = file_read(path, MIB, &found, error);
    if (!exists && error->system_code != ENOENT)
        return false;
    bool is_ours = strstr(buffer_string(&found), OUR_MARK) != NULL;
    if (exists && !is_ours && job->order == WIRING_ADD)
        return fail(error, ERROR_CONFIG, "%s is there, and rvm did not write it; move it away",
                    path);
    *state = !is_ours                                                ? WIRING_ABSENT
             : span_equal(buffer_span(&found), buffer_span(&wanted)) ? WIRING_CURRENT
                                                                     : WIRING_STALE;
    if (order == WIRING_REMOVE && is_ours)
        return unlink(path) == 0 || fail_errno(error, "cannot remove %s", path);
    return order != WIRING_ADD || *state == WIRING_CURRENT ||
           wiring_write(path, buffer_span(&wanted), error);
}

static bool do_files(const struct wiring_job *job, enum wiring_order order,
                     enum wiring_state *state, struct error *error)
{
    bool is_first = true;
    for (size_t i = 0; i < COUNT_OF(templates); i++) {
        AUTO_FREE char *path = path_of(&templates[i], job);
        enum wiring_state each;
        if (!path)
            continue;
        if (!do_file(job, order, path, templates[i].text, &each, error))
            return false;
        *state = TAKE(is_first) || each == *state ? each : WIRING_STALE;
    }
    return true;
}

bool wiring_do_plugin(struct wiring_job *job, struct error *error)
{
    if (!do_files(job, WIRING_LOOK, &job->found, error))
        return false;
    if (job->order == WIRING_LOOK)
        return true;
    if (job->order == WIRING_ADD && job->found == WIRING_ABSENT &&
        !wiring_prepare(job, job->path, error))
        return false;
    if (!do_files(job, job->order, &job->found, error))
        return false;
    if (job->order == WIRING_REMOVE)
        wiring_tidy(job, job->path);
    return true;
}
