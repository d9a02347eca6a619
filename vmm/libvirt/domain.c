#include "vmm/libvirt/domain.h"

#include <unistd.h>

/* Good for an element's content and for an attribute's value. */
static void put_text(struct buffer *xml, const char *before, const char *text, const char *after)
{
    buffer_put_string(xml, before);
    for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++) {
        if (*byte < ' ' || strchr("<>&'\"", *byte))
            buffer_put_format(xml, "&#%u;", *byte);
        else
            buffer_put_u8(xml, *byte);
    }
    buffer_put_string(xml, after);
}

/* Given no node, libvirt would give QEMU memory in a way that rules out the nodes of our images. */
static void put_shape(struct buffer *xml, const struct domain *domain)
{
    buffer_put_format(
        xml,
        "<os><type arch='x86_64' machine='microvm'>hvm</type></os>"
        "<vcpu>%u</vcpu>"
        "<cpu><topology sockets='1' cores='%u' threads='1'/>"
        "<numa><cell id='0' cpus='0-%u' memory='%zu' unit='KiB'/></numa></cpu>"
        "<memoryBacking><source type='memfd'/><access mode='shared'/></memoryBacking>",
        domain->cpus, domain->cpus, domain->cpus - 1, domain->ram_size / KIB);
}

void domain_put(struct buffer *xml, const struct domain *domain)
{
    buffer_put_format(xml,
                      "<domain type='%s' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>",
                      domain->emulated ? "qemu" : "kvm");
    put_text(xml, "<name>rvm-", domain->id, "</name>");
    if (*domain->title)
        put_text(xml, "<title>", domain->title, "</title>");
    put_shape(xml, domain);
    put_text(
        xml, "<devices><emulator>", domain->emulator,
        "</emulator><controller type='usb' model='none'/><memballoon model='none'/></devices>");
    if (domain->is_system)
        buffer_put_format(
            xml,
            "<seclabel type='static' model='dac' relabel='no'><label>+%u:+%u</label></seclabel>",
            geteuid(), getegid());
    buffer_put_string(xml, "<qemu:commandline>");
    for (char *const *argument = domain->arguments; *argument; argument++)
        put_text(xml, "<qemu:arg value='", *argument, "'/>");
    buffer_put_string(xml, "</qemu:commandline></domain>");
}
