/* agent FROM TO: copies a file in capitals. */
#include <ctype.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: agent FROM TO\n", stderr);
        return 2;
    }
    FILE *from = fopen(argv[1], "r");
    FILE *to = from ? fopen(argv[2], "w") : NULL;
    if (!to) {
        perror(argv[from ? 2 : 1]);
        return 1;
    }
    long count = 0;
    for (int letter; (letter = getc(from)) != EOF; count++)
        putc(toupper(letter), to);
    printf("copied %ld bytes\n", count);
    return fclose(to) != 0;
}
