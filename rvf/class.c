#include "rvf/class.h"

#include "support/suggest.h"

static const char *const names[CLASS_COUNT] = {
    [CLASS_AUDIO] = "audio",
    [CLASS_CLIPBOARD] = "clipboard",
    [CLASS_CLOCK] = "clock",
    [CLASS_DISPLAY] = "display",
    [CLASS_FILESYSTEM] = "filesystem",
    [CLASS_GPU] = "gpu",
    [CLASS_MESSAGING] = "inter-agent-messaging",
    [CLASS_MCP] = "mcp",
    [CLASS_MEMORY] = "memory",
    [CLASS_MODEL] = "model",
    [CLASS_NETWORK] = "network",
    [CLASS_STATE] = "persistent-state",
    [CLASS_PROCESS] = "process",
    [CLASS_RANDOMNESS] = "randomness",
    [CLASS_SENSOR] = "sensor",
};

const char *class_name(enum capability_class class)
{
    INVARIANT(class < CLASS_COUNT);
    return names[class];
}

bool class_parse(struct span name, enum capability_class *class, struct error *error)
{
    enum {
        LONGEST_QUOTE = 64
    };
    for (enum capability_class each = 0; each < CLASS_COUNT; each++) {
        if (span_is(name, names[each])) {
            *class = each;
            return true;
        }
    }
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < CLASS_COUNT; i++)
        suggestion_offer(&suggestion, names[i]);
    return fail(error, ERROR_POLICY, "'%.*s' is not a capability class; %s",
                (int)size_min(name.length, LONGEST_QUOTE), (const char *)name.data,
                suggestion_advice(&suggestion).text);
}

bool class_set_add(struct class_set *set, struct span name, struct error *error)
{
    enum capability_class class;
    if (!class_parse(name, &class, error))
        return false;
    set->has[class] = true;
    return true;
}

void class_set_put(struct buffer *out, const struct class_set *set, const char *separator)
{
    const char *before = "";
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        if (set->has[i]) {
            buffer_put_format(out, "%s%s", before, names[i]);
            before = separator;
        }
    }
}

void class_set_to_json(cJSON *parent, const char *name, const struct class_set *set)
{
    cJSON *array = json_add_array(parent, name);
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        if (set->has[i])
            json_add_string(array, NULL, names[i]);
    }
}
