/* Ways for a run to go wrong, chosen by the first argument. Only for use inside a guest. */
#include <elf.h>
#include <fcntl.h>
#include <grp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "guest/abi/machine_x86.h"
#include "guest/micro/x86/layout.h"
#include "report.h"

#define HLT 0xf4
#define MIB ((size_t)1 << 20)

/* The kernel shares the agent's ring, and does not defend itself. */
static uint8_t *const nucleus = (uint8_t *)(KERNEL_BASE + MACHINE_KERNEL_ADDRESS);

static void hoard(void)
{
    for (;;) {
        volatile char *block = malloc(PAGE);
        if (!block)
            exit(1);
        block[0] = 1;
    }
}

static void hoard_in_a_child(void)
{
    SHOW(in_child(hoard));
    SHOW(in_child(abort));
}

static char *map_zeros(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* For a guest of 32 MiB. Each part has the kernel map far more than is used, and then needs it. */
static void use_memory_sparsely(void)
{
    char *table = memset(map_zeros(64 * MIB), 1, 4 * MIB);
    for (size_t at = 4 * MIB; at < 64 * MIB; at += 2 * MIB)
        table[at + 2 * PAGE - 1] = 1;
    char *block = memset(map_zeros(16 * MIB), 1, 16 * MIB);
    SHOW(memchr(block, 0, 16 * MIB) != NULL);
    munmap(block, 16 * MIB);

    char *buffers[30];
    for (size_t i = 0; i < 30; i++)
        buffers[i] = memset(map_zeros(MIB), 1, 1);
    SHOW(write(open("/tmp/file", O_WRONLY | O_CREAT, 0600), table, 4 * MIB));
    SHOW(posix_fallocate(open("/tmp/other", O_WRONLY | O_CREAT, 0600), 0, 8 * MIB));

    int kept = 0;
    for (size_t i = 0; i < 30; i++)
        kept += buffers[i][0] + table[(4 + 2 * i) * MIB + 2 * PAGE - 1];
    SHOW(kept);
}

/* For a guest of 32 MiB. The writer is the larger process when the reader's one call runs out. */
static void kill_a_writer(void)
{
    const size_t size = 17 * MIB;
    char *block = map_zeros(size);
    int zeros = open("/dev/zero", O_RDONLY);
    int ends[2];
    SHOW(pipe(ends));
    pid_t writer = fork();
    if (writer == 0)
        _exit(write(ends[1], memset(block, 'x', size), size) < 0);
    close(ends[1]);

    char bytes[PAGE];
    long spoilt = 0;
    bool hoarded = false;
    for (ssize_t got; (got = read(ends[0], bytes, sizeof bytes)) > 0; hoarded = true) {
        spoilt += memchr(bytes, 0, (size_t)got) != NULL;
        if (!hoarded && read(zeros, block, size) < 0)
            exit(1);
    }
    SHOW(status_of(writer));
    SHOW(spoilt);
}

struct tiny_program {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    uint8_t code[16];
};

static void execute_tiny(void)
{
    alarm(1);
    execve("/tmp/tiny", (char *[]){"tiny", NULL}, environ);
    _exit(errno);
}

static int try_tiny(const struct tiny_program *program)
{
    int fd = open("/tmp/tiny", O_WRONLY | O_CREAT | O_TRUNC, 0755);
    if (write(fd, program, sizeof *program) != sizeof *program)
        exit(1);
    close(fd);
    return in_child(execute_tiny);
}

/* Each byte of the headers in turn takes each extreme value. Only the child may suffer. */
static void run_damaged_programs(void)
{
    const uint64_t base = 0x400000;
    const size_t code_at = offsetof(struct tiny_program, code);
    const struct tiny_program whole = {
        .header = {{ELFMAG0, 'E', 'L', 'F', ELFCLASS64},
                   ET_EXEC,
                   EM_X86_64,
                   .e_entry = base + code_at,
                   .e_phoff = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2},
        .segments = {{PT_LOAD, PF_R | PF_X, 0, base, 0, sizeof whole, sizeof whole, PAGE},
                     {PT_LOAD, PF_R | PF_W, 0, 2 * base, 0, sizeof whole, 2 * PAGE, PAGE}},
        .code = {0xb0, SYS_exit, 0x0f, 0x05}, /* mov $SYS_exit, %al; syscall */
    };
    static const uint8_t values[] = {0, PT_INTERP, 0x7e, 0xff};
    int refused = 0;
    for (size_t at = 0; at < code_at; at++) {
        for (size_t i = 0; i < sizeof values; i++) {
            struct tiny_program damaged = whole;
            ((uint8_t *)&damaged)[at] = values[i];
            refused += try_tiny(&damaged) == ENOEXEC << 8;
        }
    }
    SHOW(refused > 0);
    SHOW(try_tiny(&whole));
}

static void change_identity(void)
{
    gid_t groups[] = {4, 20};
    SHOW(setuid(1000));
    SHOW(setgid(1000));
    SHOW(setgroups(2, groups));
    SHOW(getgroups(1, groups));
    SHOW(sethostname("renamed", strlen("renamed")));
    execlp("sh", "sh", "-c", "id -G; grep Groups /proc/self/status; uname -n", NULL);
}

/* One page in every 2 MiB needs a table of its own, so the tables come to outweigh what is free. */
static void fork_with_many_tables(void)
{
    const size_t stride = 512 * PAGE;
    char *sparse = mmap(NULL, 100000 * stride, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sysinfo memory;
    for (; sysinfo(&memory) == 0 && memory.freeram > stride; sparse += stride) {
        mprotect(sparse, PAGE, PROT_WRITE);
        sparse[0] = 1;
    }
    SHOW(fork());
}

static void hoard_kernel_memory(void)
{
    char name[32];
    for (long i = 0;; i++) {
        snprintf(name, sizeof name, "/tmp/%ld", i);
        if (symlink("target", name) < 0)
            hoard();
    }
}

static void call_what_is_missing(void)
{
    SHOW(syscall(SYS_mount, "none", "/tmp", "tmpfs", 0, NULL));
    exit(1);
}

static void fault_in_the_kernel(void)
{
    uint8_t *spare = nucleus + PAGE - 1;
    *spare = HLT;
    ((void (*)(void))spare)();
}

static void fault_without_tables(void)
{
    memset(nucleus + PAGE, 0, PAGE);
    __asm__ volatile("ud2" ::: "memory");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*cause)(void);
    } troubles[] = {
        {"hoard", hoard},
        {"hoard-in-a-child", hoard_in_a_child},
        {"fork-with-many-tables", fork_with_many_tables},
        {"hoard-kernel-memory", hoard_kernel_memory},
        {"use-memory-sparsely", use_memory_sparsely},
        {"kill-a-writer", kill_a_writer},
        {"damaged-programs", run_damaged_programs},
        {"change-identity", change_identity},
        {"missing-call", call_what_is_missing},
        {"panic", fault_in_the_kernel},
        {"triple-fault", fault_without_tables},
    };
    for (size_t i = 0; argc == 2 && i < sizeof troubles / sizeof *troubles; i++) {
        if (strcmp(argv[1], troubles[i].name) == 0) {
            troubles[i].cause();
            return 0;
        }
    }
    return 2;
}
