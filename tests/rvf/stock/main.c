/* rvf_stock OUT.rvf KEY_FILE CLASS,CLASS FILE...: writes a container as stock rvforge would. */
#include <stdio.h>

#include "support/file.h"
#include "tests/rvf/fixture.h"

#define FIRST_FILE 4

static bool write_stock(int argc, char **argv, struct buffer *contents, struct error *error)
{
    struct class_set classes = {0};
    for (struct reader names = reader_of(span_of_string(argv[3])); !reader_done(&names);) {
        if (!class_set_add(&classes, reader_until(&names, ','), error))
            return false;
    }
    AUTO_FREE struct fixture_file *files = memory_new(argc, sizeof *files);
    for (int i = FIRST_FILE; i < argc; i++) {
        if (!file_read(argv[i], GIB, &contents[i], error))
            return false;
        files[i] = (struct fixture_file){argv[i], buffer_span(&contents[i])};
    }
    AUTO_KEY struct signing_key key = {0};
    if (!key_file_read(argv[2], &key, error))
        return false;
    AUTO_BUFFER struct buffer file =
        fixture_stock(&key, &classes, &files[FIRST_FILE], argc - FIRST_FILE);
    return file_publish(argv[1], buffer_span(&file), 0644, FILE_REPLACE_EXISTING, error);
}

int main(int argc, char **argv)
{
    INVARIANT(argc >= FIRST_FILE);
    struct error error;
    AUTO_FREE struct buffer *contents = memory_new(argc, sizeof *contents);
    bool ok = write_stock(argc, argv, contents, &error);
    for (int i = 0; i < argc; i++)
        buffer_release(&contents[i]);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    return !ok;
}
