/* rvm suspend, rvm resume */
#include "cli/manage.h"
#include "cli/remote.h"

static const char suspend_help[] =
    "Usage: rvm suspend ID... [--json]\n\n"
    "Stops a partition's processors until 'rvm resume'. It keeps its memory and its connections,\n"
    "and its --timeout goes on. ID is a name, an id, or the start of one.\n";

static const char resume_help[] =
    "Usage: rvm resume ID... [--json]\n\n"
    "Lets a suspended partition go on. ID is a name, an id, or the start of one.\n";

static bool ask(const char *type, const struct target *target, struct error *error)
{
    if (!record_is_live(&target->record))
        return fail(error, ERROR_NOT_FOUND, "cannot %s %s: it has ended", type, target->who);
    AUTO_PACKET struct packet request = {.head = packet_new_head(type)};
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    return remote_ask(target->record.id.text, &request, 2 * PETITION_TIMEOUT, &reply, error);
}

static bool suspend(struct management *management, struct target *target, struct error *error)
{
    (void)management;
    return ask("suspend", target, error);
}

static bool resume(struct management *management, struct target *target, struct error *error)
{
    (void)management;
    return ask("resume", target, error);
}

int verb_suspend(int argc, char **argv)
{
    static const struct command command = {.help = suspend_help, .max_operands = SIZE_MAX};
    return manage_main(&command, &(struct management){.begin = suspend}, argc, argv);
}

int verb_resume(int argc, char **argv)
{
    static const struct command command = {.help = resume_help, .max_operands = SIZE_MAX};
    return manage_main(&command, &(struct management){.begin = resume}, argc, argv);
}
