#include "partition/programs.h"

#include "attest/measure.h"

static void close_files(struct programs *programs)
{
    for (size_t i = 0; i < programs->count; i++)
        fd_release(&programs->files[i]);
}

void programs_release(struct programs *programs)
{
    close_files(programs);
    *programs = (struct programs){0};
}

enum vmm_backend programs_backend(const struct run_options *options)
{
    enum vmm_backend backend = 0;
    while (strcmp(vmm_backend_name(backend), options->backend) != 0)
        backend++;
    return backend;
}

bool programs_open(struct programs *programs, const struct run_options *options,
                   struct error *error)
{
    enum vmm_backend backend = programs_backend(options);
    size_t wanted = backend == VMM_BACKEND_KVM ? 1 : options->libvirt ? 3 : 2;
    while (programs->count < wanted) {
        int file = vmm_open_program(backend, (enum vmm_program)programs->count, error);
        if (file < 0)
            return false;
        programs->files[programs->count++] = file;
    }
    return true;
}

/* Linux lets nobody write to a file while it is being executed, so this hashes what runs. */
bool programs_hash(struct programs *programs, struct error *error)
{
    bool hashed = true;
    for (size_t i = 0; hashed && i < programs->count; i++)
        hashed = measure_fd(programs->files[i], "the VMM", &programs->digests[i], error);
    close_files(programs);
    return hashed;
}

struct digest programs_measure(const struct programs *programs, cJSON *document)
{
    static const char *const names[VMM_PROGRAM_COUNT] = {"back_end", "qemu", "libvirt_helper"};
    if (programs->count == 1)
        return programs->digests[VMM_PROGRAM_OURS];
    INVARIANT(programs->count <= VMM_PROGRAM_COUNT);
    cJSON *files = json_add_object(document, "vmm");
    for (size_t i = 0; i < programs->count; i++)
        json_add_string(files, names[i], digest_name(&programs->digests[i]).text);
    return measure_json(files);
}
