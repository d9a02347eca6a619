/* OCI images: their documents, their layers, and the root layer that we write from them. */
#include <stdio.h>
#include <sys/stat.h>
#include <tar.h>
#include <unistd.h>

#include "rvf/contents.h"
#include "rvf/erofs.h"
#include "rvf/oci/change.h"
#include "rvf/oci/merge.h"
#include "support/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/root.h"
#include "tests/rvf/fixture.h"

#define MAX_LAYERS 4
#define MAX_DOCUMENTS 4
#define PLACEHOLDER "\"@\""

struct tar_header {
    char name[100];
    char mode[8];
    char owner[8];
    char group[8];
    char size[12];
    char modified[12];
    char checksum[8];
    char type;
    char target[100];
    char magic[8];
    char people[64];
    char major[8];
    char minor[8];
    char prefix[167];
};

#define TAR_BLOCK sizeof(struct tar_header)

static struct error error;
static const char *saved, *layout;

static void put_header(struct buffer *tar, struct tar_header header)
{
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        sum += ((const uint8_t *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    buffer_put(tar, span_of(&header, TAR_BLOCK));
}

static void put_field(char *field, size_t size, struct span text)
{
    if (text.length)
        memcpy(field, text.data, size_min(size, text.length));
}

#define TAKE_FIELD(line, field) put_field(field, sizeof(field), reader_until(line, '|'))

/* A line is TYPE NAME|TARGET|DATA|MODE|OWNER|TIME|MAJOR, and in DATA a ';' is a line's end. */
static void put_entry(struct buffer *tar, struct reader *line)
{
    struct tar_header header = {.type = (char)reader_u8(line), .mode = "755"};
    memcpy(header.magic, TMAGIC "\0" TVERSION, sizeof header.magic);
    TAKE_FIELD(line, header.name);
    TAKE_FIELD(line, header.target);
    struct span data = reader_until(line, '|');
    TAKE_FIELD(line, header.mode);
    TAKE_FIELD(line, header.owner);
    TAKE_FIELD(line, header.modified);
    TAKE_FIELD(line, header.major);
    snprintf(header.size, sizeof header.size, "%o", (unsigned)data.length);
    put_header(tar, header);
    for (size_t i = 0; i < data.length; i++)
        buffer_put_u8(tar, data.data[i] == ';' ? '\n' : data.data[i]);
    buffer_put_zeros(tar, align_up(data.length, TAR_BLOCK) - data.length);
}

static void put_tar(struct buffer *tar, struct span lines)
{
    for (struct reader rest = reader_of(lines); !reader_done(&rest);) {
        struct reader line = reader_of(reader_until(&rest, '\n'));
        put_entry(tar, &line);
    }
}

static void write_in(const char *folder, const char *name, struct span bytes)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    fuzz_write(path, bytes);
}

static void write_image(struct span layers)
{
    AUTO_BUFFER struct buffer config = {0}, list = {0};
    buffer_put_string(&config, "{\"os\":\"linux\",\"architecture\":\"amd64\","
                               "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[");
    buffer_put_string(&list, "[{\"Config\":\"config\",\"Layers\":[");
    struct reader rest = reader_of(layers);
    for (int i = 0; i < MAX_LAYERS && !reader_done(&rest); i++) {
        AUTO_BUFFER struct buffer tar = {0};
        put_tar(&tar, fuzz_take(&rest));
        char name[] = {(char)('0' + i), '\0'};
        write_in(saved, name, buffer_span(&tar));
        struct digest diff_id = digest_of(buffer_span(&tar));
        buffer_put_format(&config, "%s\"%s\"", i ? "," : "", digest_name(&diff_id).text);
        buffer_put_format(&list, "%s\"%s\"", i ? "," : "", name);
    }
    buffer_put_string(&config, "]}}");
    buffer_put_string(&list, "]}]");
    write_in(saved, "config", buffer_span(&config));
    write_in(saved, "manifest.json", buffer_span(&list));
}

struct comparison {
    const struct contents *contents;
    const struct tree_node **twins; /* by the number of each node that was written */
};

static void compare_attributes(const struct tree_node *written, const struct tree_node *read)
{
    INVARIANT(written->mode == read->mode && written->device == read->device);
    INVARIANT(written->owner == read->owner && written->group == read->group);
    INVARIANT(written->attribute_count == read->attribute_count);
    for (size_t i = 0; i < written->attribute_count; i++) {
        const struct tree_attribute *a = &written->attributes[i], *b = &read->attributes[i];
        INVARIANT(!strcmp(a->name, b->name));
        INVARIANT(span_equal(buffer_span(&a->value), buffer_span(&b->value)));
    }
}

static void compare(const struct comparison *comparison, const struct tree_node *written,
                    const struct tree_node *read)
{
    const struct tree_node **twin = &comparison->twins[written->number];
    INVARIANT(!*twin || *twin == read);
    *twin = read;

    AUTO_BUFFER struct buffer room = {0};
    struct span content = S_ISREG(read->mode) ? contents_bytes(comparison->contents, read, &room)
                                              : buffer_span(&read->content);
    INVARIANT(span_equal(content, buffer_span(&written->content)));
    INVARIANT(written->entry_count == read->entry_count);
    for (size_t i = 0; i < written->entry_count; i++) {
        const struct tree_entry *a = &written->entries[i], *b = &read->entries[i];
        INVARIANT(!strcmp(a->name, b->name) && !change_is_whiteout(a->name));
        compare_attributes(a->node, b->node);
        compare(comparison, a->node, b->node);
    }
}

/* The guest's reader finds just the tree that was written, with its hard links. */
static void check_read_back(const struct tree *tree)
{
    AUTO_BUFFER struct buffer layer = {0};
    if (!fixture_layer(&layer, tree, &error))
        return;
    struct payload payload;
    struct container container = root_as_container(buffer_span(&layer), &payload);
    AUTO_CONTENTS struct contents contents = {0};
    FUZZ_OK(contents_add(&contents, &container, &error), &error);
    AUTO_FREE const struct tree_node **twins = memory_new(tree->node_count, sizeof(void *));
    compare(&(struct comparison){&contents, twins}, tree->root, contents.tree.root);
}

static void read_image(const char *reference)
{
    AUTO_OCI_IMAGE struct oci_image image = OCI_IMAGE_EMPTY;
    AUTO_MANIFEST struct manifest manifest = {0};
    AUTO_GATHERER struct gatherer gatherer = {0};
    AUTO_JSON cJSON *warnings = json_new_array();
    gather_start(&gatherer, &(struct exclusions){.warnings = warnings});
    /* A few bytes can ask for a sparse file that is as large as the limit. */
    gatherer.max_size = MIB;
    if (oci_open(&image, reference, &error) && oci_describe(&image, &manifest.run, &error) &&
        merge_layers(&gatherer, &image, &error))
        check_read_back(&gatherer.tree);
}

static void read_layers(struct span layers)
{
    write_image(layers);
    read_image(saved);
}

/* A `docker save` archive, in put_entry's lines. */
static void read_archive(struct span lines)
{
    AUTO_BUFFER struct buffer tar = {0};
    AUTO_FREE char *path = string_format("%s/archive", saved);
    put_tar(&tar, lines);
    fuzz_write(path, buffer_span(&tar));
    read_image(path);
}

static void put_filled(struct buffer *out, struct span text, const char *descriptor)
{
    for (struct reader rest = reader_of(text); !reader_done(&rest);) {
        if (reader_accept(&rest, PLACEHOLDER))
            buffer_put_string(out, descriptor);
        else
            buffer_put_u8(out, reader_u8(&rest));
    }
}

/* A tag, then documents up to the index. In each, PLACEHOLDER names the one before it. */
static void read_documents(struct span pieces)
{
    struct reader rest = reader_of(pieces);
    AUTO_FREE char *tag = fuzz_take_string(&rest);
    AUTO_FREE char *descriptor = string_copy("");
    char *blobs[MAX_DOCUMENTS] = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < MAX_DOCUMENTS && !reader_done(&rest); i++) {
        buffer_truncate(&text, 0);
        put_filled(&text, fuzz_take(&rest), descriptor);
        struct digest digest = digest_of(buffer_span(&text));
        blobs[i] = string_format("%s/blobs/sha256/%s", layout, digest_hex(&digest).text);
        fuzz_write(blobs[i], buffer_span(&text));
        memory_release(&descriptor);
        descriptor =
            string_format("\"digest\":\"%s\",\"size\":%zu", digest_name(&digest).text, text.length);
    }
    write_in(layout, "index.json", buffer_span(&text));
    AUTO_FREE char *reference = string_format("%s%s%s", layout, *tag ? ":" : "", tag);
    read_image(reference);
    for (size_t i = 0; i < MAX_DOCUMENTS && blobs[i]; i++) {
        unlink(blobs[i]);
        memory_release(&blobs[i]);
    }
}

static const struct fuzz_part parts[] = {
    {'l', read_layers}, {'a', read_archive}, {'d', read_documents}};

#define CONFIG                                                                                   \
    "{\"os\":\"linux\",\"architecture\":\"amd64\",\"rootfs\":{\"type\":\"layers\",\"diff_ids\":" \
    "[]},\"config\":{\"Entrypoint\":[\"a\"],\"Cmd\":null,\"Env\":[\"A=b\"],\"User\":\"1:2\","    \
    "\"WorkingDir\":\"w\"}}"

void fuzz_start(void)
{
    saved = harness_scratch();
    layout = harness_scratch();
    FUZZ_OK(file_make_folders(harness_path("%s/blobs/sha256", layout), 0700, &error), &error);

    fuzz_seed_text('l', "5./||\n5a/\n0a/b||text|4755|1750|7\n1c|a/b\n2d|../a\n0d/e||more" FUZZ_BREAK
                        "0a/.wh.b\n3null|||666|0|0|1\n6fifo" FUZZ_BREAK "0a/f\n0a/.wh..wh..opq");
    fuzz_seed_text('l', "xpax||25 SCHILY.xattr.user.a=b;19 uid=70000000000;\n0a||text");
    fuzz_seed_text('l', "xpax||29 SCHILY.xattr.security.a=b;15 mtime=1.250;\n5a");
    fuzz_seed_text('l', "Llong||a/b/c/d/e/f/g/h\n0a\nKlong||/a/b/c\n2l|x\n1l/.wh.d|.wh.e");
    fuzz_seed_text('l', "xpax||22 GNU.sparse.size=99;26 GNU.sparse.map=0,2,9,2;\n0a||text");
    fuzz_seed_text('a',
                   "0manifest.json||[{\"Config\":\"c\",\"RepoTags\":[\"a:1\"],\"Layers\":[]}]\n"
                   "2c|x/../d\n1d|e\n0./e||" CONFIG);
    fuzz_seed_text('d',
                   "v1" FUZZ_BREAK CONFIG FUZZ_BREAK "{\"config\":{\"@\"},\"layers\":[]}" FUZZ_BREAK
                   "{\"manifests\":[{\"@\",\"mediaType\":"
                   "\"application/vnd.oci.image.manifest.v1+json\",\"platform\":"
                   "{\"os\":\"linux\",\"architecture\":\"amd64\"}}]}" FUZZ_BREAK
                   "{\"manifests\":[{\"@\",\"mediaType\":"
                   "\"application/vnd.oci.image.index.v1+json\",\"annotations\":"
                   "{\"org.opencontainers.image.ref.name\":\"v1\"}}]}");
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
