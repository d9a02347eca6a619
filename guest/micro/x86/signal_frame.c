/* The frame that a signal handler finds on its stack, laid out as Linux does. */
#include <stddef.h>
#include <sys/ucontext.h>

#include "guest/micro/memory/user.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/layout.h"
#include "guest/micro/x86/nucleus.h"
#include "guest/micro/x86/vector_state.h"

#define RED_ZONE 128
#define CONTEXT_HAS_XSTATE 1
/* The arithmetic flags, and trap, direction, resume and alignment check. */
#define RFLAGS_AGENT_OWNS 0x50dd5

#define XSTATE_DESCRIPTION_OFFSET 464
#define XSTATE_MAGIC 0x46505853
#define XSTATE_END_MAGIC 0x46505845

struct xstate_description {
    uint32_t magic;
    uint32_t size_with_end;
    uint64_t features;
    uint32_t size;
};

struct context {
    uint64_t flags;
    uint64_t link;
    stack_t alternate;
    uint64_t registers[NGREG];
    user_address vector_state;
    uint64_t reserved[8];
    uint64_t blocked;
};

struct signal_frame {
    user_address return_address;
    struct context context;
    siginfo_t info;
};

#define PLACE(index, name) [index] = offsetof(struct registers, name) / sizeof(uint64_t)
static const uint8_t place_of[] = {
    PLACE(REG_R8, r8),   PLACE(REG_R9, r9),      PLACE(REG_R10, r10), PLACE(REG_R11, r11),
    PLACE(REG_R12, r12), PLACE(REG_R13, r13),    PLACE(REG_R14, r14), PLACE(REG_R15, r15),
    PLACE(REG_RDI, rdi), PLACE(REG_RSI, rsi),    PLACE(REG_RBP, rbp), PLACE(REG_RBX, rbx),
    PLACE(REG_RDX, rdx), PLACE(REG_RAX, rax),    PLACE(REG_RCX, rcx), PLACE(REG_RSP, rsp),
    PLACE(REG_RIP, rip), PLACE(REG_EFL, rflags),
};

size_t cpu_signal_frame_size(void)
{
    return RED_ZONE + vector_state_size() + 2 * VECTOR_STATE_ALIGNMENT +
           sizeof(struct signal_frame);
}

/* The running task's own area is idle, as its state is in the CPU, so it serves as scratch. */
static int push_vector_state(user_address at)
{
    uint8_t *area = current->context.vector_state;
    uint32_t size = (uint32_t)vector_state_size();
    uint32_t end = XSTATE_END_MAGIC;
    vector_state_save(area);
    *(struct xstate_description *)&area[XSTATE_DESCRIPTION_OFFSET] = (struct xstate_description){
        .magic = XSTATE_MAGIC,
        .size_with_end = size + (uint32_t)sizeof end,
        .features = vector_state_features(),
        .size = size,
    };
    return user_write(at, area, size) ?: user_write(at + size, &end, sizeof end);
}

int cpu_enter_handler(const struct signal_action *action, const siginfo_t *info, user_address stack,
                      uint64_t blocked, const stack_t *alternate)
{
    struct registers *registers = entry_registers;
    user_address vector_at = align_down(stack - RED_ZONE - vector_state_size() - sizeof(uint32_t),
                                        VECTOR_STATE_ALIGNMENT);
    user_address at = align_down(vector_at - sizeof(struct signal_frame), 16) - sizeof(uint64_t);

    struct signal_frame frame = {
        .return_address = action->restorer,
        .context = {CONTEXT_HAS_XSTATE, .alternate = *alternate, .vector_state = vector_at,
                    .blocked = blocked},
        .info = *info,
    };
    for (size_t i = 0; i < COUNT_OF(place_of); i++)
        frame.context.registers[i] = ((uint64_t *)registers)[place_of[i]];
    frame.context.registers[REG_CSGSFS] = SELECTOR_CODE;
    frame.context.registers[REG_ERR] = registers->error;
    frame.context.registers[REG_TRAPNO] = registers->vector;
    if (registers->vector == VECTOR_PAGE_FAULT)
        frame.context.registers[REG_CR2] = (uintptr_t)info->si_addr;
    if (action->handler >= USER_END || push_vector_state(vector_at) < 0 ||
        user_write(at, &frame, sizeof frame) < 0)
        return -EFAULT;

    vector_state_reset();
    registers->rip = action->handler;
    registers->rsp = at;
    registers->rflags = RFLAGS_PLAIN;
    registers->rdi = (uint64_t)info->si_signo;
    registers->rsi = at + offsetof(struct signal_frame, info);
    registers->rdx = at + offsetof(struct signal_frame, context);
    registers->rax = 0;
    return 0;
}

int cpu_leave_handler(uint64_t *blocked, stack_t *alternate)
{
    struct registers *registers = entry_registers;
    void *area = current->context.vector_state;
    struct context context;
    /* The handler's `ret` has taken the return address. */
    if (user_read(&context, registers->rsp, sizeof context) < 0 ||
        context.registers[REG_RIP] >= USER_END)
        return -EFAULT;

    if (context.vector_state) {
        int result = user_read(area, context.vector_state, vector_state_size());
        vector_state_tame(area);
        if (result < 0)
            return result;
        vector_state_load(area);
    } else {
        vector_state_reset();
    }
    for (size_t i = 0; i < COUNT_OF(place_of); i++)
        ((uint64_t *)registers)[place_of[i]] = context.registers[i];
    registers->rflags = (registers->rflags & RFLAGS_AGENT_OWNS) | RFLAGS_PLAIN;
    *blocked = context.blocked;
    *alternate = context.alternate;
    return 0;
}
