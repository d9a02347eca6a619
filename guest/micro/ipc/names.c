/* The messages are those of RFC 1035, 4.1. */
#include "guest/micro/ipc/names.h"

#include <arpa/nameser.h>

#include "guest/micro/lib/list.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"

#define FIRST_STAND_IN 0xc6120000U /* 198.18.0.0 */
#define STAND_IN_COUNT (1U << 17)
#define MAX_NAMES 4096
#define SECONDS_TO_LIVE 30
/* How long a name stays in a full table after its last use. */
#define HOLD_TIME (2 * SECOND * SECONDS_TO_LIVE)

#define FLAG_ANSWER 0x8000
#define FLAG_OPERATION 0x7800
#define FLAG_WANTS_RECURSION 0x0100
#define FLAG_HAS_RECURSION 0x0080

struct stand_in {
    struct link link;
    uint32_t number; /* from FIRST_STAND_IN */
    uint64_t used_at;
    char name[];
};

static struct list table; /* the least recently used first */
static uint32_t name_count;

static struct stand_in *touch(struct stand_in *entry)
{
    entry->used_at = time_monotonic();
    if (list_holds(&table, &entry->link))
        list_remove(&table, &entry->link);
    list_append(&table, &entry->link);
    return entry;
}

/*
 * A program may keep an address for longer than it was told to. So a name that takes over a place
 * gets the next of that place's 32 addresses, and the old one leads nowhere. -1 if all are held.
 */
static int64_t take_number(void)
{
    if (name_count < MAX_NAMES)
        return ++name_count;
    struct stand_in *oldest = LIST_ITEM(table.first, struct stand_in, link);
    if (time_monotonic() - oldest->used_at < HOLD_TIME)
        return -1;
    uint32_t number = (oldest->number + MAX_NAMES) % STAND_IN_COUNT;
    list_remove(&table, &oldest->link);
    heap_free(oldest);
    return number;
}

static const struct stand_in *stand_in_for(const char *name)
{
    list_for_each (entry, &table, struct stand_in, link) {
        if (strcmp(entry->name, name) == 0)
            return touch(entry);
    }
    int64_t number = take_number();
    if (number < 0)
        return NULL;
    struct stand_in *entry = heap_new(sizeof *entry + strlen(name) + 1);
    entry->number = (uint32_t)number;
    memcpy(entry->name, name, strlen(name) + 1);
    return touch(entry);
}

const char *names_behind(const struct in6_addr *host)
{
    if (!host_is_ipv4(host))
        return NULL;
    uint32_t number = __builtin_bswap32(host->s6_addr32[IPV4_AT / 4]) - FIRST_STAND_IN;
    list_for_each (entry, &table, struct stand_in, link) {
        if (entry->number == number)
            return touch(entry)->name;
    }
    return NULL;
}

struct header {
    uint16_t id, flags, questions, answers, authorities, additions;
};

struct question {
    char name[DNS_MAX_NAME + 1];
    bool is_host_name;
    bool wants_ipv4;
    size_t end; /* in the packet */
};

struct __attribute__((packed)) address_record {
    uint16_t name, type, class;
    uint32_t seconds_to_live;
    uint16_t length;
    uint32_t address;
};

static uint16_t swap(unsigned value)
{
    return __builtin_bswap16((uint16_t)value);
}

static bool suits_host_name(uint8_t letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '-' ||
           letter == '_';
}

static bool read_question(const uint8_t *packet, size_t length, struct question *question)
{
    static const uint8_t ipv4_on_internet[NS_QFIXEDSZ] = {0, ns_t_a, 0, ns_c_in};
    size_t at = sizeof(struct header);
    size_t written = 0;
    question->is_host_name = at < length && packet[at];
    while (at < length && packet[at]) {
        size_t label = packet[at++];
        if (label > NS_MAXLABEL || at + label > length || written + label > DNS_MAX_NAME)
            return false;
        for (; label > 0; label--, at++) {
            uint8_t letter = packet[at] >= 'A' && packet[at] <= 'Z'
                                 ? (uint8_t)(packet[at] - 'A' + 'a')
                                 : packet[at];
            question->is_host_name &= suits_host_name(letter);
            question->name[written++] = (char)letter;
        }
        question->name[written++] = '.';
    }
    question->name[written ? written - 1 : 0] = '\0';
    question->end = ++at + NS_QFIXEDSZ;
    if (question->end > length)
        return false;
    question->wants_ipv4 = memcmp(packet + at, ipv4_on_internet, NS_QFIXEDSZ) == 0;
    return true;
}

/* 0 if there is none to give. For a root without /etc/hosts, RFC 6761's localhost is known too. */
static uint32_t address_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (strcmp(dot ? dot + 1 : name, "localhost") == 0)
        return INADDR_LOOPBACK;
    const struct stand_in *entry = stand_in_for(name);
    return entry ? FIRST_STAND_IN + entry->number : 0;
}

size_t names_answer(uint8_t packet[DNS_MAX_PACKET], size_t length)
{
    struct header header;
    struct question question;
    if (!read_question(packet, length, &question))
        return 0;
    memcpy(&header, packet, sizeof header);
    unsigned flags = swap(header.flags);
    if ((flags & (FLAG_ANSWER | FLAG_OPERATION)) || swap(header.questions) != 1)
        return 0;

    /* A host name exists, but has no record of any other type. */
    flags = FLAG_ANSWER | FLAG_HAS_RECURSION | (flags & FLAG_WANTS_RECURSION);
    uint32_t address = 0;
    if (!question.is_host_name) {
        flags |= ns_r_nxdomain;
    } else if (question.wants_ipv4) {
        address = address_of(question.name);
        flags |= address ? ns_r_noerror : ns_r_servfail;
    }
    header = (struct header){header.id, swap(flags), swap(1), .answers = swap(address != 0)};
    memcpy(packet, &header, sizeof header);
    struct address_record record = {
        .name = swap(NS_CMPRSFLGS << 8 | sizeof header), /* a pointer to the question's */
        .type = swap(ns_t_a),
        .class = swap(ns_c_in),
        .seconds_to_live = __builtin_bswap32(SECONDS_TO_LIVE),
        .length = swap(sizeof address),
        .address = __builtin_bswap32(address),
    };
    memcpy(packet + question.end, &record, sizeof record);
    return question.end + (address ? sizeof record : 0);
}
