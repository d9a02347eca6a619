/*
 * The samples' agent, with no C library, so that its container holds only our own code. It adds a
 * line to its state, tries a secret, and reads its input. At the end it prints that input, its
 * state and a granted file.
 */
#include <fcntl.h>
#include <sys/syscall.h>

#define MEMORY "/state/notes/memory"

static long call(long number, long first, long second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

static char text[256];
static long length;

static void gather(long fd)
{
    long count;
    while ((count = call(SYS_read, fd, (long)&text[length], (long)sizeof text - length)) > 0)
        length += count;
}

void enter(void);

void enter(void)
{
    long memory = call(SYS_open, (long)MEMORY, O_WRONLY | O_APPEND, 0);
    call(SYS_write, memory, (long)"ran\n", 4);
    call(SYS_close, memory, 0, 0);
    call(SYS_open, (long)"/work/.env", O_RDONLY, 0);
    length = call(SYS_read, 0, (long)text, sizeof text);
    call(SYS_write, 1, (long)"ready\n", 6);

    gather(0);
    gather(call(SYS_open, (long)MEMORY, O_RDONLY, 0));
    gather(call(SYS_open, (long)"/work/note", O_RDONLY, 0));
    call(SYS_write, 1, (long)text, length);
    call(SYS_exit_group, 0, 0, 0);
}
