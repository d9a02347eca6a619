#include "guest/micro/host/backlog.h"

#include "guest/micro/host/channel.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

/* Each fills a frame. */
struct piece {
    struct link link;
    size_t start, end;
    uint8_t bytes[];
};

#define PIECE_ROOM (PAGE_BYTES - sizeof(struct piece))

static void drop(struct backlog *backlog, struct piece *piece)
{
    backlog->length -= piece->end - piece->start;
    list_remove(&backlog->pieces, &piece->link);
    frames_give_back(frame_address(piece), 1);
}

int backlog_fill(struct backlog *backlog, struct connection *connection, size_t length)
{
    if (length && !frames_can_spare(length / PIECE_ROOM + 1))
        return -ENOMEM;
    while (length > 0) {
        struct piece *piece = frame_pointer(heap_take_frames(1));
        piece->end = min_of(length, PIECE_ROOM);
        list_append(&backlog->pieces, &piece->link);
        backlog->length += piece->end;
        if (channel_receive(connection, piece->bytes, piece->end) < 0) {
            drop(backlog, piece);
            return -EIO;
        }
        length -= piece->end;
    }
    return 0;
}

long backlog_receive(struct backlog *backlog, struct io *io)
{
    long total = 0;
    while (io->left && backlog->length) {
        struct piece *piece = LIST_ITEM(backlog->pieces.first, struct piece, link);
        long count = io_put(io, piece->bytes + piece->start, piece->end - piece->start);
        if (count < 0)
            return total ?: count;
        piece->start += (size_t)count;
        backlog->length -= (size_t)count;
        total += count;
        if (piece->start == piece->end)
            drop(backlog, piece);
    }
    return total;
}

void backlog_release(struct backlog *backlog)
{
    list_for_each (piece, &backlog->pieces, struct piece, link)
        drop(backlog, piece);
}
