#include "rvf/oci/layer.h"

static bool visit_all(struct oci_stream *plain, layer_visitor *visit, void *owner,
                      struct error *error)
{
    AUTO_ARCHIVE struct archive *tar = oci_stream_open_tar(plain, error);
    struct archive_entry *entry;
    uint64_t data_end = UINT64_MAX;
    while (tar && libarchive_next(tar, &entry, error)) {
        if (!entry)
            return true;
        data_end = (uint64_t)libarchive.archive_filter_bytes(tar, 0) +
                   (uint64_t)libarchive.archive_entry_size(entry);
        if (!visit(owner, tar, entry, error))
            return fail_within(error, "%.200s", libarchive.archive_entry_pathname(entry));
    }
    /* `umoci insert` leaves out the padding after the last file, and Go's reader accepts that. */
    return plain->ended && plain->length == data_end;
}

static bool read_verified(const struct oci_store *store, const struct oci_layer *layer,
                          layer_visitor *visit, void *owner, struct error *error)
{
    AUTO_OCI_STREAM struct oci_stream stored = {0};
    AUTO_OCI_STREAM struct oci_stream plain = {0};
    if (!oci_store_read(store, &layer->blob, &stored, error))
        return false;
    bool is_whole = oci_stream_decompress(&plain, &stored, error) &&
                    visit_all(&plain, visit, owner, error) &&
                    oci_stream_verify(&plain, &layer->diff_id, "diff_id", error);

    /* Damage shows first as nonsense, but the digest is what names its cause. */
    struct error mismatch;
    if (blob_verify(&layer->blob, &stored, &mismatch))
        return is_whole;
    if (is_whole || mismatch.kind == ERROR_VERIFICATION)
        *error = mismatch;
    return false;
}

bool layer_read(const struct oci_image *image, size_t index, layer_visitor *visit, void *owner,
                struct error *error)
{
    const struct oci_layer *layer = &image->layers[index];
    return read_verified(&image->store, layer, visit, owner, error) ||
           fail_within(error, "layer %zu (%s)", index + 1, layer->blob.name);
}
