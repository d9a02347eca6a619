#include "tests/broker/client.h"

#include <string.h>

#include "policy/path.h"

struct reader reply;

static uint32_t new_fid(void)
{
    static uint32_t last = 1000;
    return ++last;
}

static void put_fields(struct buffer *out, unsigned type, unsigned tag, const char *layout,
                       va_list fields)
{
    size_t start = out->length;
    buffer_put_u32(out, 0);
    buffer_put_u8(out, (uint8_t)type);
    buffer_put_u16(out, (uint16_t)tag);
    for (; *layout; layout++) {
        if (*layout == 's') {
            const char *string = va_arg(fields, const char *);
            buffer_put_u16(out, (uint16_t)strlen(string));
            buffer_put_string(out, string);
        } else if (*layout == 'd') {
            struct span data = va_arg(fields, struct span);
            buffer_put_u32(out, (uint32_t)data.length);
            buffer_put(out, data);
        } else if (*layout == '8') {
            buffer_put_u64(out, va_arg(fields, uint64_t));
        } else {
            unsigned value = va_arg(fields, unsigned);
            buffer_put(out, span_of(&value, (size_t)(*layout - '0')));
        }
    }
    buffer_patch_u32(out, start, (uint32_t)(out->length - start));
}

void put_message(struct buffer *out, unsigned type, unsigned tag, const char *layout, ...)
{
    va_list fields;
    va_start(fields, layout);
    put_fields(out, type, tag, layout, fields);
    va_end(fields);
}

int receive_reply(int mount, unsigned type, unsigned tag)
{
    static struct buffer bytes;
    buffer_truncate(&bytes, 0);
    if (!stage_receive(mount, NINEP_HEADER_SIZE, &bytes))
        return BROKER_ENDED;
    struct reader header = reader_of(buffer_span(&bytes));
    uint32_t size = reader_u32(&header);
    uint8_t reply_type = reader_u8(&header);
    assert_int_equal(reader_u16(&header), tag);
    assert_in_range(size, NINEP_HEADER_SIZE, NINEP_MAX_MSIZE);

    buffer_truncate(&bytes, 0);
    assert_true(stage_receive(mount, size - NINEP_HEADER_SIZE, &bytes));
    reply = reader_of(buffer_span(&bytes));
    if (reply_type == NINEP_RLERROR)
        return (int)reader_u32(&reply);
    assert_int_equal(reply_type, type + 1);
    return 0;
}

int ask(int mount, unsigned type, const char *layout, ...)
{
    AUTO_BUFFER struct buffer message = {0};
    va_list fields;
    va_start(fields, layout);
    put_fields(&message, type, 1, layout, fields);
    va_end(fields);
    stage_send(mount, buffer_span(&message));
    return receive_reply(mount, type, 1);
}

int mount_on(int mount, const char *guest_path)
{
    assert_done(stage_request(mount, CHANNEL_FILES, guest_path));
    assert_done(ask(mount, NINEP_TVERSION, "4s", UINT32_MAX, NINEP_VERSION_STRING));
    assert_int_equal(reader_u32(&reply), NINEP_MAX_MSIZE);
    assert_done(ask(mount, NINEP_TATTACH, "44ss4", ROOT_FID, NINEP_NO_FID, "root", "", 0));
    return mount;
}

int mount_folder(const char *guest_path)
{
    return mount_on(stage_connect(), guest_path);
}

int mount_work(const char *mode)
{
    stage_grant(stage.work, "/w", mode);
    stage_start();
    return mount_folder("/w");
}

int try_walk(int mount, const char *path, uint32_t *fid)
{
    *fid = new_fid();
    int status = ask(mount, NINEP_TWALK, "442", ROOT_FID, *fid, 0);
    struct reader names = reader_of(span_of_string(path));
    while (!status && !reader_done(&names)) {
        AUTO_FREE char *name = span_to_string(reader_until(&names, '/'));
        status = ask(mount, NINEP_TWALK, "442s", *fid, *fid, 1, name);
    }
    return status;
}

uint32_t walk(int mount, const char *path)
{
    uint32_t fid;
    assert_done(try_walk(mount, path, &fid));
    return fid;
}

static uint32_t folder_of(int mount, const char *path)
{
    AUTO_FREE char *folder = span_to_string(path_parent(span_of_string(path)));
    return walk(mount, folder);
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int open_fid(int mount, uint32_t fid, unsigned flags)
{
    return ask(mount, NINEP_TLOPEN, "44", fid, flags);
}

int try_open(int mount, const char *path, unsigned flags)
{
    return open_fid(mount, walk(mount, path), flags);
}

uint32_t open_path(int mount, const char *path, unsigned flags)
{
    uint32_t fid = walk(mount, path);
    assert_done(open_fid(mount, fid, flags));
    return fid;
}

int try_create(int mount, const char *path, unsigned flags, unsigned mode, uint32_t *fid)
{
    uint32_t folder = folder_of(mount, path);
    if (fid)
        *fid = folder;
    return ask(mount, NINEP_TLCREATE, "4s444", folder, name_of(path), flags, mode, 0);
}

uint32_t create(int mount, const char *path)
{
    uint32_t fid;
    assert_done(try_create(mount, path, NINEP_OPEN_WRITE | NINEP_OPEN_EXCLUSIVE, 0644, &fid));
    return fid;
}

int clunk(int mount, uint32_t fid)
{
    return ask(mount, NINEP_TCLUNK, "4", fid);
}

int write_text(int mount, uint32_t fid, uint64_t offset, const char *text)
{
    return ask(mount, NINEP_TWRITE, "48d", fid, offset, span_of_string(text));
}

void assert_reads(int mount, uint32_t fid, uint64_t offset, const char *text)
{
    assert_done(ask(mount, NINEP_TREAD, "484", fid, offset, 4096));
    assert_int_equal(reader_u32(&reply), strlen(text));
    assert_true(span_is(reply.rest, text));
}

int make_folder(int mount, const char *path)
{
    return ask(mount, NINEP_TMKDIR, "4s44", folder_of(mount, path), name_of(path), 06755, 0);
}

int make_symlink(int mount, const char *path, const char *target)
{
    return ask(mount, NINEP_TSYMLINK, "4ss4", folder_of(mount, path), name_of(path), target, 0);
}

int make_link(int mount, const char *from, const char *to)
{
    return ask(mount, NINEP_TLINK, "44s", folder_of(mount, to), walk(mount, from), name_of(to));
}

int move(int mount, const char *from, const char *to)
{
    return ask(mount, NINEP_TRENAMEAT, "4s4s", folder_of(mount, from), name_of(from),
               folder_of(mount, to), name_of(to));
}

int delete_path(int mount, const char *path, unsigned flags)
{
    return ask(mount, NINEP_TUNLINKAT, "4s4", folder_of(mount, path), name_of(path), flags);
}

int set_attribute(int mount, uint32_t fid, unsigned valid, uint64_t value)
{
    unsigned small = (unsigned)value;
    return ask(mount, NINEP_TSETATTR, "4444488888", fid, valid, small, small, small, value, value,
               UINT64_C(0), value, UINT64_C(0));
}

struct attributes get_attributes(int mount, uint32_t fid)
{
    assert_done(ask(mount, NINEP_TGETATTR, "48", fid, (uint64_t)NINEP_GETATTR_BASIC));
    assert_int_equal(reply.rest.length, 153);
    assert_int_equal(reader_u64(&reply), NINEP_GETATTR_BASIC);
    struct attributes attributes;
    reader_take(&reply, NINEP_QID_SIZE - sizeof attributes.qid_path);
    attributes.qid_path = reader_u64(&reply);
    attributes.mode = reader_u32(&reply);
    attributes.owner = reader_u32(&reply);
    reader_u32(&reply);
    attributes.links = reader_u64(&reply);
    reader_u64(&reply);
    attributes.size = reader_u64(&reply);
    return attributes;
}
