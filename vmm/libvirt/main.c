/*
 * rvm-libvirt URI XML: keeps a transient domain for as long as it lives. libvirt destroys the
 * domain when this connection closes, however that comes about. Only rvm-qemu starts it.
 */
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static void keep_quiet(void *context, virErrorPtr error)
{
    (void)context, (void)error;
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fputs("rvm-libvirt is a part of rvm, which starts it; use `rvm run --libvirt URI`\n",
              stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_NAME, "rvm-libvirt");
    virSetErrorFunc(NULL, keep_quiet);
    virConnectPtr connection = virConnectOpen(arguments[1]);
    if (!connection ||
        !virDomainCreateXML(connection, arguments[2], VIR_DOMAIN_START_AUTODESTROY)) {
        fprintf(stderr, "libvirt: %s\n", virGetLastErrorMessage());
        return EXIT_FAILURE;
    }
    for (;;)
        pause();
}
