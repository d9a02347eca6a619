/* mmap and its kin, copy-on-write, and bad pointers. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "report.h"

#define MIB ((size_t)1 << 20)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static char *memory;

static char *map(size_t length, int protection, int flags)
{
    return mmap(NULL, length, protection, flags | MAP_ANONYMOUS, -1, 0);
}

static void scribble(void)
{
    *(volatile char *)memory = 'c';
}

static void anonymous(void)
{
    memory = map(4 * PAGE, READ_WRITE, MAP_PRIVATE);
    memset(memory, 'p', 4 * PAGE);
    SHOW(in_child(scribble));
    SHOW(memory[0]);
    SHOW(mprotect(memory, PAGE, PROT_NONE));
    SHOW(in_child(scribble));
    SHOW(write(STDOUT_FILENO, memory, 1));
    SHOW(mprotect(memory, PAGE, PROT_READ));
    SHOW(syscall(SYS_uname, memory));
    SHOW(memory[0]);
    SHOW(madvise(memory + PAGE, PAGE, MADV_DONTNEED));
    SHOW(memory[PAGE] * 1000 + memory[2 * PAGE]);
    SHOW(munmap(memory + 2 * PAGE, PAGE));
    SHOW(mprotect(memory + PAGE, 3 * PAGE, READ_WRITE));
    SHOW(mmap(memory, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    SHOW(munmap(memory + 1, PAGE));
    SHOW(map(0, READ_WRITE, MAP_PRIVATE));
    SHOW(map((size_t)1 << 47, PROT_NONE, MAP_PRIVATE));

    memory = map(PAGE, READ_WRITE, MAP_SHARED);
    in_child(scribble);
    SHOW(memory[0]);
}

static void reservations(void)
{
    size_t size = (size_t)1 << 40;
    memory = map(size, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
    long sum = 0;
    for (size_t at = 0; at < size; at += size / 16) {
        mprotect(memory + at, MIB, READ_WRITE);
        memory[at + MIB - 1] = 3;
        sum += memory[at] + memory[at + MIB - 1];
    }
    SHOW(sum);
    SHOW(in_child(scribble));
    SHOW(munmap(memory, size));
}

static void remapping(void)
{
    memory = map(3 * PAGE, READ_WRITE, MAP_PRIVATE);
    memset(memory, 'r', 3 * PAGE);
    SHOW(mremap(memory, PAGE, 2 * PAGE, 0));
    char *moved = mremap(memory, 2 * PAGE, 8 * MIB, MREMAP_MAYMOVE);
    SHOW(moved[2 * PAGE - 1] * 1000 + moved[2 * PAGE] + moved[8 * MIB - 1]);
    SHOW(in_child(scribble));
    SHOW(mremap(moved, 8 * MIB, PAGE, 0) == moved);
    SHOW(mremap(moved + PAGE, PAGE, PAGE, 0));
}

static void files(void)
{
    int fd = open("mapped", O_RDWR | O_CREAT, 0600);
    char byte = 0;
    SHOW(pwrite(fd, "file", 4, PAGE));
    char *private = mmap(NULL, 3 * PAGE, READ_WRITE, MAP_PRIVATE, fd, 0);
    char *shared = mmap(NULL, 3 * PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    private[PAGE] = 'P';
    shared[PAGE + 1] = 'S';
    SHOW(pread(fd, &byte, 1, PAGE + 1) * byte);
    SHOW(shared[PAGE] * 1000 + private[PAGE + 1]);
    SHOW(shared[PAGE + 4]);
    memory = shared + 2 * PAGE;
    SHOW(in_child(scribble));
    SHOW(ftruncate(fd, 1));
    memory = shared + PAGE;
    SHOW(in_child(scribble));
    SHOW(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, open("mapped", O_RDONLY), 0));
    SHOW(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, 99, 0));
}

static void generated_code(void)
{
    memory = map(PAGE, READ_WRITE, MAP_PRIVATE);
    for (char answer = 1; answer <= 2; answer++) {
        const char return_answer[] = {(char)0xb8, answer, 0, 0, 0, (char)0xc3};
        mprotect(memory, PAGE, READ_WRITE);
        memcpy(memory, return_answer, sizeof return_answer);
        mprotect(memory, PAGE, PROT_READ | PROT_EXEC);
        SHOW(((int (*)(void))memory)());
    }
}

/* More in all than the guest has, so what is freed must be reused, and come back as zeros. */
static void churn(void)
{
    long stale = 0;
    for (int round = 0; round < 10; round++) {
        memory = map(32 * MIB, READ_WRITE, MAP_PRIVATE);
        for (size_t at = 0; at < 32 * MIB; at += 16 * PAGE)
            stale += memory[at]++;
        munmap(memory, 32 * MIB);
    }
    SHOW(stale);
}

/* Pieces that adjoin, as an allocator's do, and enough of them that the guest uses huge pages. */
#define PIECES 12
static char *pieces[PIECES];

static long sum_of_pieces(void)
{
    long sum = 0;
    for (size_t i = 0; i < PIECES; i++) {
        for (size_t at = 0; pieces[i] && at < MIB; at += PAGE)
            sum += pieces[i][at];
    }
    return sum;
}

static void overwrite_pieces(void)
{
    SHOW(sum_of_pieces());
    for (size_t i = 0; i < PIECES; i++)
        memset(pieces[i], 0x7f, MIB);
}

static void parts_of_huge_pages(void)
{
    for (size_t i = 0; i < PIECES; i++) {
        pieces[i] = map(MIB, READ_WRITE, MAP_PRIVATE);
        SHOW(sum_of_pieces());
        memset(pieces[i], (int)i + 1, MIB);
    }
    memory = pieces[5] + 7 * PAGE;
    SHOW(mprotect(memory, PAGE, PROT_READ));
    SHOW(in_child(scribble));
    SHOW(mprotect(memory, PAGE, READ_WRITE));
    SHOW(in_child(overwrite_pieces));
    for (size_t i = 0; i < PIECES; i++)
        pieces[i][PAGE]++;
    SHOW(sum_of_pieces());
    SHOW(madvise(pieces[7] + PAGE, 3 * PAGE, MADV_DONTNEED));
    SHOW(sum_of_pieces());
    memory = pieces[9];
    pieces[9] = mremap(memory, MIB, 5 * MIB, MREMAP_MAYMOVE);
    SHOW(in_child(scribble));
    SHOW(sum_of_pieces() + pieces[9][5 * MIB - 1]);
    memory = pieces[PIECES - 1];
    pieces[PIECES - 1] = NULL;
    SHOW(munmap(memory, MIB));
    SHOW(in_child(scribble));
    SHOW(sum_of_pieces());
}

int main(int argc, char **argv)
{
    SHOW(argc == 2 && chdir(argv[1]) == 0);
    anonymous();
    reservations();
    remapping();
    files();
    generated_code();
    parts_of_huge_pages();
    churn();
    return 0;
}
