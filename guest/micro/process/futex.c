#include "guest/micro/process/futex.h"

#include <linux/futex.h>

#include "guest/micro/memory/space.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/paging.h"

#define BUCKETS 64

/* A word in a shared mapping is known by its physical address, and has no space. */
struct key {
    const struct space *space;
    uint64_t address;
};

struct sleeper {
    struct link link;
    struct key key;
    uint32_t bits;
    struct task *task; /* NULL once it has been woken */
};

static struct list buckets[BUCKETS];

static struct list *bucket_of(struct key key)
{
    return &buckets[(key.address / sizeof(uint32_t) ^ key.address / PAGE_BYTES) % BUCKETS];
}

/* Also reads the word. A bad address still has a key, as a private wake of one is no error. */
static int find_key(user_address address, struct key *key, uint32_t *value)
{
    const struct space *space = current->process->space;
    *key = (struct key){space, address};
    if (address % sizeof *value)
        return -EINVAL;
    if (user_read(value, address, sizeof *value) < 0)
        return -EFAULT;
    if (space_find(space, address)->shared) {
        physical_address frame = paging_frame(*paging_entry(space->root, address, false));
        *key = (struct key){NULL, frame + address % PAGE_BYTES};
    }
    return 0;
}

/* Wakes up to `wakes` sleepers on `key`, then moves up to `moves` more to `target`. */
static long wake_and_move(struct key key, uint32_t bits, long wakes, struct key target, long moves)
{
    long count = 0;
    struct list *bucket = bucket_of(key);
    struct list moved = {0};
    list_for_each (sleeper, bucket, struct sleeper, link) {
        if (count >= wakes + moves)
            break;
        if (sleeper->key.space != key.space || sleeper->key.address != key.address ||
            !(sleeper->bits & bits))
            continue;
        list_remove(bucket, &sleeper->link);
        if (count++ < wakes) {
            task_wake(sleeper->task);
            sleeper->task = NULL;
        } else {
            list_append(&moved, &sleeper->link);
        }
    }
    list_for_each (sleeper, &moved, struct sleeper, link) {
        sleeper->key = target;
        list_append(bucket_of(target), &sleeper->link);
    }
    return count;
}

static long wake(user_address address, int count, uint32_t bits)
{
    struct key key;
    uint32_t value;
    if (find_key(address, &key, &value) == -EINVAL || !bits)
        return -EINVAL;
    return wake_and_move(key, bits, count > 0 ? count : 1, key, 0);
}

void futex_wake_one(user_address address)
{
    wake(address, 1, FUTEX_BITSET_MATCH_ANY);
}

static long await(user_address address, uint32_t expected, uint32_t bits, uint64_t deadline)
{
    struct sleeper sleeper = {.bits = bits, .task = current};
    uint32_t value;
    int result = bits ? find_key(address, &sleeper.key, &value) : -EINVAL;
    if (result < 0)
        return result;
    if (value != expected)
        return -EAGAIN;
    list_append(bucket_of(sleeper.key), &sleeper.link);
    while (sleeper.task && result == 0)
        result = task_sleep(deadline);
    if (!sleeper.task)
        return 0;
    list_remove(bucket_of(sleeper.key), &sleeper.link);
    return result == -ERESTART_CALL && deadline != FOREVER ? -ERESTART_UNHANDLED : result;
}

static long requeue(user_address from, user_address to, int wakes, int moves,
                    const uint32_t *expected)
{
    struct key key, target;
    uint32_t value, other;
    if (wakes < 0 || moves < 0)
        return -EINVAL;
    int result = find_key(to, &target, &other) ?: find_key(from, &key, &value);
    if (result < 0)
        return result;
    if (expected && value != *expected)
        return -EAGAIN;
    return wake_and_move(key, FUTEX_BITSET_MATCH_ANY, wakes, target, moves);
}

/* The two 12-bit signed fields of FUTEX_WAKE_OP's argument. */
static int32_t signed_field(uint32_t encoded, unsigned shift)
{
    return (int32_t)(encoded << (20 - shift)) >> 20;
}

static long wake_with_operation(user_address first, int first_count, user_address second,
                                int second_count, uint32_t encoded)
{
    int32_t old, operand = signed_field(encoded, 12), reference = signed_field(encoded, 0);
    if (user_read(&old, second, sizeof old) < 0)
        return -EFAULT;
    if ((encoded >> 28) & FUTEX_OP_OPARG_SHIFT)
        operand = (int32_t)(1U << (operand & 31));
    const int32_t results[] = {
        operand,       (int32_t)((uint32_t)old + (uint32_t)operand), old | operand, old & ~operand,
        old ^ operand,
    };
    bool equal = old == reference;
    bool less = old < reference;
    const bool tests[] = {equal, !equal, less, less || equal, !less && !equal, !less};
    unsigned operation = encoded >> 28 & 7, comparison = encoded >> 24 & 15;
    if (operation >= COUNT_OF(results) || comparison >= COUNT_OF(tests))
        return -ENOSYS;
    if (user_write(second, &results[operation], sizeof old) < 0)
        return -EFAULT;
    long woken = wake(first, first_count, FUTEX_BITSET_MATCH_ANY);
    if (woken < 0 || !tests[comparison])
        return woken;
    long more = wake(second, second_count, FUTEX_BITSET_MATCH_ANY);
    return more < 0 ? more : woken + more;
}

/* For the requeues and FUTEX_WAKE_OP, `timeout` is a second count. */
long sys_futex(user_address address, int operation, unsigned value, user_address timeout,
               user_address other, unsigned third)
{
    int command = operation & FUTEX_CMD_MASK;
    uint64_t time = FOREVER;
    if (timeout && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)) {
        int result = time_read_timespec(timeout, &time);
        if (result < 0)
            return result;
    }
    int clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    switch (command) {
    case FUTEX_WAIT:
        return await(address, value, FUTEX_BITSET_MATCH_ANY, call_deadline(time));
    case FUTEX_WAIT_BITSET:
        return await(address, value, third, time_deadline(clock, time));
    case FUTEX_WAKE:
        return wake(address, (int)value, FUTEX_BITSET_MATCH_ANY);
    case FUTEX_WAKE_BITSET:
        return wake(address, (int)value, third);
    case FUTEX_REQUEUE:
        return requeue(address, other, (int)value, (int)timeout, NULL);
    case FUTEX_CMP_REQUEUE:
        return requeue(address, other, (int)value, (int)timeout, &third);
    case FUTEX_WAKE_OP:
        return wake_with_operation(address, (int)value, other, (int)timeout, third);
    default:
        return -ENOSYS;
    }
}

long sys_set_robust_list(user_address head, size_t size)
{
    if (size != sizeof(struct robust_list_head))
        return -EINVAL;
    current->robust_list = head;
    return 0;
}

long sys_get_robust_list(int id, user_address head, user_address size)
{
    const struct task *task = id ? task_find(id) : current;
    size_t bytes = sizeof(struct robust_list_head);
    if (!task)
        return -ESRCH;
    return user_write(head, &task->robust_list, sizeof head)
               ?: user_write(size, &bytes, sizeof bytes);
}

static void abandon_lock(user_address address)
{
    uint32_t word;
    if (user_read(&word, address, sizeof word) < 0 ||
        (word & FUTEX_TID_MASK) != (uint32_t)current->id)
        return;
    word = (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
    if (user_write(address, &word, sizeof word) == 0)
        futex_wake_one(address);
}

void futex_release_robust_list(void)
{
    user_address start = current->robust_list;
    struct robust_list_head head;
    current->robust_list = 0;
    if (!start || user_read(&head, start, sizeof head) < 0)
        return;
    /* The lowest bit of each link is a flag. */
    user_address entry = (uintptr_t)head.list.next & ~UINT64_C(1);
    for (int i = 0; entry != start && i < ROBUST_LIST_LIMIT; i++) {
        user_address next;
        if (user_read(&next, entry, sizeof next) < 0)
            break;
        abandon_lock(entry + (uint64_t)head.futex_offset);
        entry = next & ~UINT64_C(1);
    }
    if (head.list_op_pending)
        abandon_lock(((uintptr_t)head.list_op_pending & ~UINT64_C(1)) +
                     (uint64_t)head.futex_offset);
}
