#include "cli/run_source.h"

#include "partition/plan.h"
#include "supply/pointer.h"
#include "support/progress.h"

void run_source_release(struct run_source *source)
{
    pulled_release(&source->pulled);
}

static bool obtain(struct pulled *pulled, const char *operand, const struct run_options *options,
                   struct error *error)
{
    AUTO_KEY_LIST struct key_list keys = {0};
    struct acceptance acceptance;
    if (!plan_acceptance(&acceptance, &keys, options, error))
        return false;
    struct wish wish = {
        .registry = options->registry,
        .identity = acceptance.identity,
        .keys = &keys,
        .has_own_base = options->base != NULL,
    };
    return pull_operand(pulled, operand, wish, error);
}

void run_source_resolve(struct run_source *source, const char *operand, struct run_options *options)
{
    options->container = operand;
    bool is_file = wish_is_file(operand) && !pointer_is_at(operand);
    if (is_file && !options->registry)
        return;
    progress_enable();
    if (!obtain(&source->pulled, operand, options, &source->refusal)) {
        options->refusal = &source->refusal;
        options->refusal_reason = "container";
        return;
    }
    /* A file stays the container, since a launch guards the project that lies beside it. */
    if (!is_file)
        options->container = source->pulled.path;
    options->has_identity = true;
    options->identity = source->pulled.identity;
    /* Else the launch could not say whose a stock container is. */
    if (options->keys.count == 0 && !source->pulled.names_signer) {
        source->publisher = key_hex(&source->pulled.publisher);
        string_list_add(&options->keys, source->publisher.text);
    }
}
