#include "tests/policy/reference.h"

#include "support/clock.h"

#define LONGEST_CHAIN 8

struct model model;

bool resource_is_within(int inner, int outer)
{
    return inner != NONE && (inner == outer || resource_is_within(resources[inner].above, outer));
}

static bool has_ended(const struct link *link)
{
    return link->revoked || model.now >= link->expires;
}

static bool is_covered(struct need need)
{
    const struct link *link = &model.links[need.link];
    return !has_ended(link) && resource_is_within(need.resource, link->scope) &&
           !(deeds[need.deed].rights & ~link->rights);
}

static enum effect weightier(enum effect a, enum effect b)
{
    return a > b ? a : b;
}

static enum effect opinion(const struct author *author, struct need need)
{
    enum effect effect = author->count ? SILENT : PERMITS;
    for (const struct rule *rule = author->rules; rule < &author->rules[author->count]; rule++) {
        if ((rule->deed == NONE || rule->deed == need.deed) &&
            (rule->resource == NONE || rule->resource == need.resource))
            effect = weightier(effect, rule->effect);
    }
    return effect == SILENT ? FORBIDS : effect;
}

static enum effect opinion_of_all(struct need need)
{
    enum effect effect =
        weightier(opinion(&model.operators, need), opinion(&model.publishers, need));
    for (int i = need.link, depth = 0; i != NONE && depth++ < LONGEST_CHAIN;
         i = model.links[i].parent)
        effect = weightier(effect, opinion(&model.links[i].holder, need));
    return effect;
}

static bool is_live(int index, int room)
{
    return index == NONE || (room > 0 && !has_ended(&model.links[index]) &&
                             is_live(model.links[index].parent, room - 1));
}

static bool is_sound(int index)
{
    const struct link *link = &model.links[index];
    if (link->parent == NONE)
        return true;
    const struct link *parent = &model.links[link->parent];
    return !link->foreign && resource_is_within(link->scope, parent->scope) &&
           !(link->rights & ~parent->rights) && link->expires <= parent->expires &&
           is_sound(link->parent);
}

static uint64_t room_in(const struct meter *meter)
{
    uint64_t all = 0, recent = 0, second_ends = 0;
    for (int i = 0; i < meter->count; i++) {
        if (meter->uses[i].time >= second_ends) {
            second_ends = meter->uses[i].time + SECOND;
            recent = 0;
        }
        all += meter->uses[i].amount;
        recent += model.now < second_ends ? meter->uses[i].amount : 0;
    }
    return size_min(meter->total - size_min(all, meter->total),
                    meter->each_second - size_min(recent, meter->each_second));
}

static void use(struct meter *meter, uint64_t amount)
{
    meter->uses[meter->count].time = model.now;
    meter->uses[meter->count++].amount = amount;
}

static enum outcome refuse(enum outcome outcome)
{
    model.shut |= room_in(&model.refusals) == 0;
    use(&model.refusals, 1);
    return outcome;
}

enum outcome reference_decide(const struct need *needs, int count, bool has_approval)
{
    bool covered = true, proven = true;
    enum effect effect = PERMITS;
    for (int i = 0; i < count; i++) {
        covered &= is_covered(needs[i]);
        effect = weightier(effect, opinion_of_all(needs[i]));
        proven &= is_live(needs[i].link, LONGEST_CHAIN) && is_sound(needs[i].link);
    }
    bool connects = needs[count - 1].deed == CONNECT;
    if (!covered)
        return refuse(NO_CAPABILITY);
    if (effect == FORBIDS)
        return refuse(NO_POLICY);
    if (!proven)
        return refuse(NO_PROOF);
    if (effect == ASKS && !has_approval)
        return refuse(NO_APPROVAL);
    if (model.shut || !room_in(&model.actions) || (connects && !room_in(&model.connections)))
        return refuse(NO_QUOTA);
    use(&model.actions, 1);
    if (connects)
        use(&model.connections, 1);
    return effect == ASKS ? APPROVED : ALLOWED;
}

enum outcome reference_move_bytes(int link, uint64_t *amount)
{
    if (!is_live(link, LONGEST_CHAIN))
        return refuse(has_ended(&model.links[link]) ? NO_CAPABILITY : NO_PROOF);
    *amount = size_min(*amount, room_in(&model.bytes));
    if (model.shut || *amount == 0)
        return refuse(NO_QUOTA);
    use(&model.bytes, *amount);
    return ALLOWED;
}
