/* An agent that goes wrong in the way that its first argument names. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHUNK (1 << 20)
#define PAGE 4096

static void hoard(void)
{
    for (;;) {
        volatile char *chunk = malloc(CHUNK);
        for (size_t at = 0; chunk && at < CHUNK; at += PAGE)
            chunk[at] = 1;
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "hoard"))
        hoard();
    if (argc == 3 && !strcmp(argv[1], "kexec")) {
        syscall(SYS_kexec_load, 0, 0, 0, 0);
        return atoi(argv[2]);
    }
    return EXIT_FAILURE;
}
