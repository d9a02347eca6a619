/* alienate features|kvm FROM TO: this host's snapshot, as if another processor or KVM had run it.
 */
#include <err.h>

#include "partition/snapshot_file.h"
#include "vmm/saved.h"

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: alienate features|kvm FROM TO");
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    struct log_position log;
    AUTO_KEY struct signing_key key = {0};
    struct error error;
    if (!key_load_host(&key, &error) || !snapshot_file_read(argv[2], &snapshot, &log, &error))
        errx(1, "%s", error.text);

    AUTO_BUFFER struct buffer machine = {0};
    buffer_put(&machine, snapshot.machine.bytes);
    struct saved_header *header = (void *)machine.data;
    if (strcmp(argv[1], "kvm") == 0)
        header->kvm ^= 1;
    else
        header->offered.of[1] ^= 1;
    image_release(&snapshot.machine);
    if (!image_copy(&snapshot.machine, buffer_span(&machine), &error) ||
        !snapshot_file_write(argv[3], &snapshot, &log, &key, &error))
        errx(1, "%s", error.text);
    return 0;
}
