#include "partition/plan.h"

#include <stdlib.h>
#include <string.h>

#include "partition/console.h"
#include "partition/origin.h"
#include "policy/path.h"
#include "policy/permission.h"
#include "rvf/base.h"
#include "rvf/user.h"
#include "support/terminal.h"

void plan_release(struct plan *plan)
{
    boot_release(&plan->boot);
    policy_set_release(&plan->policies);
    for (size_t i = 0; i < plan->later_policies.count; i++)
        free((char *)plan->later_policies.items[i]);
    string_list_release(&plan->later_policies);
    states_release(&plan->states);
    services_release(&plan->services);
    grants_release(&plan->grants);
    environment_release(&plan->environment);
    string_list_release(&plan->arguments);
    container_release(&plan->base);
    container_release(&plan->agent);
}

bool plan_acceptance(struct acceptance *acceptance, struct key_list *keys,
                     const struct run_options *options, struct error *error)
{
    if (!key_list_add_arguments(keys, &options->keys, error))
        return false;
    *acceptance = (struct acceptance){
        .keys = keys->keys,
        .key_count = keys->count,
        .identity = options->has_identity ? &options->identity : NULL,
    };
    return true;
}

bool plan_verify(struct plan *plan, const struct run_options *options, struct error *error)
{
    AUTO_KEY_LIST struct key_list keys = {0};
    struct acceptance acceptance;
    if (options->loaded_agent)
        plan->agent = TAKE(*options->loaded_agent);
    if (options->verified_base)
        plan->base = TAKE(*options->verified_base);
    return (plan->agent.path || container_load(&plan->agent, options->container, error)) &&
           plan_acceptance(&acceptance, &keys, options, error) &&
           container_verify(&plan->agent, &acceptance, error) &&
           base_load(&plan->base, &plan->agent, options->base, &acceptance, error);
}

/* A later layer of settings wins: the base's, the container's, the services', the operator's. */
static void overlay(struct plan *plan, const char *const *variables, size_t count,
                    const char *workdir)
{
    for (size_t i = 0; i < count; i++)
        environment_set(&plan->environment, variables[i]);
    if (workdir)
        plan->workdir = workdir;
}

static bool choose_user(struct plan *plan, const struct run_options *options, struct error *error)
{
    const char *user = options->user ? options->user : plan->agent.manifest.run.user;
    if (!user)
        user = plan->base.manifest.run.user;
    plan->user = user_is_root(user) ? NULL : user;
    return !plan->user || strcmp(plan_guest(plan, options), "linux") == 0 ||
           fail(error, ERROR_USAGE,
                "the agent is to run as %s, but the micro guest has only root; pass --guest linux, "
                "or --user root",
                plan->user);
}

/*
 * The operator's arguments replace the default ones, as in `docker run`. But where those are the
 * whole command, an option cannot be meant as a program, and so is for that command.
 */
static void choose_command(struct plan *plan, const struct string_list *given)
{
    const struct run_spec *run = &plan->agent.manifest.run;
    if (run->entry.count == 0 && run->args.count == 0)
        run = &plan->base.manifest.run;
    string_list_add_all(&plan->arguments, &run->entry);
    if (given->count == 0 || (run->entry.count == 0 && *given->items[0] == '-'))
        string_list_add_all(&plan->arguments, &run->args);
    plan->signed_arguments = plan->arguments.count;
    string_list_add_all(&plan->arguments, given);
}

bool plan_entry(struct plan *plan, const struct run_options *options, struct error *error)
{
    if (options->origin) {
        origin_entry(plan, options->origin);
        return true;
    }
    const struct run_spec *base = &plan->base.manifest.run;
    const struct run_spec *agent = &plan->agent.manifest.run;
    if (!choose_user(plan, options, error) ||
        (options->tty && !console_check_guest(plan_guest(plan, options), error)))
        return false;
    plan->workdir = "/";
    environment_set(&plan->environment, "PATH=" RUN_DEFAULT_PATH);
    if (!plan->user) /* only the guest knows another's home */
        environment_set(&plan->environment, "HOME=/root");
    overlay(plan, base->env.items, base->env.count, base->workdir);
    overlay(plan, agent->env.items, agent->env.count, agent->workdir);
    AUTO_FREE char *terminal = options->tty ? terminal_variable() : NULL;
    if (terminal)
        environment_set(&plan->environment, terminal);
    const struct string_list *offered = &plan->services.needs.environment;
    overlay(plan, offered->items, offered->count, NULL);
    overlay(plan, (const char *const *)options->environment.items, options->environment.count,
            options->workdir);

    choose_command(plan, &options->arguments);
    return plan->arguments.count > 0 ||
           fail(error, ERROR_USAGE, "%s has no entry point; name a program after --",
                options->container);
}

/* This comes before the grant's own syntax, since no spelling of it would help. */
static bool check_declared(const struct container *agent, const char *text, struct error *error)
{
    enum capability_class class;
    if (!class_parse(span_of(text, strcspn(text, "=")), &class, error))
        return fail_within(error, "--grant %s", text);
    return agent->manifest.classes.has[class] ||
           fail(error, ERROR_POLICY,
                "--grant %s: %s does not declare the class %s; leave the grant out, or have its "
                "publisher create it with --cap %s",
                text, agent->path, class_name(class), class_name(class));
}

/* One guest path has one owner, so that a receipt's resource names one file on the host. */
static bool check_apart(const char *scope, const char *other, struct error *error)
{
    struct span first = span_of_string(scope);
    struct span second = span_of_string(other);
    return (!path_is_within(first, second) && !path_is_within(second, first)) ||
           fail(error, ERROR_POLICY,
                "the granted folder %s overlaps %s in the guest; grant it at another path", scope,
                other);
}

static bool check_newest_place(const struct grants *grants, struct error *error)
{
    AUTO_FREE char *scope = grant_guest_folder(&grants->items[grants->count - 1]);
    if (!scope)
        return true;
    for (size_t i = 0; i + 1 < grants->count; i++) {
        AUTO_FREE char *other = grant_guest_folder(&grants->items[i]);
        if (other && !check_apart(scope, other, error))
            return false;
    }
    return check_apart(scope, "/dev", error) && check_apart(scope, "/proc", error);
}

bool plan_add_grant(struct grants *grants, const struct container *agent, const char *text,
                    struct error *error)
{
    if (!check_declared(agent, text, error) || !grants_add(grants, text, error))
        return false;
    if (!permissions_check(&agent->manifest, &grants->items[grants->count - 1], error))
        return fail_within(error, "--grant %.200s", text);
    return check_newest_place(grants, error);
}

bool plan_grants(struct plan *plan, const struct run_options *options, struct error *error)
{
    for (size_t i = 0; i < options->grants.count; i++) {
        if (!plan_add_grant(&plan->grants, &plan->agent, options->grants.items[i], error))
            return false;
    }
    struct service_settings settings = {
        .grants = &plan->grants,
        .declared = plan->agent.manifest.classes,
        .manifest = &plan->agent.manifest,
        .config = options->configured.config,
        .config_path = options->config_path,
        .resolve = options->resolve,
        .upstream_proxy = options->upstream_proxy,
        .name = options->name,
        .waived = options->waived,
    };
    return services_plan(&plan->services, &settings, error);
}

bool plan_add_packs(struct policy_set *set, const struct container *agent,
                    const struct run_options *options, struct error *error)
{
    AUTO_STRING_LIST struct string_list left_out = {0};
    string_list_add_all(&left_out, &options->disabled_packs);
    for (const struct pack *pack = pack_list; pack->name; pack++) {
        if (pack_traits(pack)->is_for_commands && !agent->manifest.classes.has[CLASS_PROCESS])
            string_list_add(&left_out, pack->name);
    }
    return policy_set_add_packs(set, left_out.items, left_out.count, error);
}

bool plan_policy(struct plan *plan, const struct run_options *options, struct error *error)
{
    if (!plan_add_packs(&plan->policies, &plan->agent, options, error))
        return false;
    for (size_t i = 0; i < options->policies.count; i++) {
        if (!policy_set_add_file(&plan->policies, POLICY_OPERATOR, options->policies.items[i],
                                 error))
            return false;
    }
    return plan_add_publishers(&plan->policies, &plan->agent, error);
}

bool plan_add_publishers(struct policy_set *set, const struct container *agent, struct error *error)
{
    const struct payload *sealed = manifest_payload(&agent->manifest, PAYLOAD_POLICY);
    if (!sealed)
        return true;
    AUTO_FREE char *origin = string_format("the policy in %s", agent->path);
    return policy_set_add(set, POLICY_PUBLISHER, origin, container_bytes(agent, sealed), error);
}

void plan_replace_policy(struct plan *plan, struct policy_set *set, const struct string_list *paths)
{
    policy_set_release(&plan->policies);
    plan->policies = TAKE(*set);
    for (size_t i = 0; i < paths->count; i++) {
        if (string_list_has(&plan->later_policies, paths->items[i]))
            continue;
        const char *path = string_copy(paths->items[i]);
        string_list_add(&plan->later_policies, path);
        string_list_add(&plan->services.needs.fixed_files, path);
    }
}

bool plan_boot(struct plan *plan, const struct run_options *options, struct error *error)
{
    if (options->origin)
        origin_boot(plan, options);
    return options->origin || boot_load(&plan->boot, options, &plan->agent, error);
}

const char *plan_guest(const struct plan *plan, const struct run_options *options)
{
    return vmm_guest_name(boot_choose(options, &plan->agent));
}
