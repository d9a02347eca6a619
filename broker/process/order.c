#include "broker/process/order.h"

void keeper_order_release(struct keeper_order *order)
{
    string_list_release(&order->arguments);
    string_list_release(&order->environment);
    string_list_release(&order->hidden);
}

static void put_list(struct buffer *out, const struct string_list *list)
{
    buffer_put_u64(out, list->count);
    for (size_t i = 0; i < list->count; i++) {
        buffer_put_string(out, list->items[i]);
        buffer_put_u8(out, 0);
    }
}

void keeper_order_put(struct buffer *out, const struct keeper_order *order)
{
    buffer_put(out, span_of(&order->head, sizeof order->head));
    put_list(out, &order->arguments);
    put_list(out, &order->environment);
    put_list(out, &order->hidden);
}

static int is_not_nul(int byte)
{
    return byte != 0;
}

static void take_list(struct reader *reader, struct string_list *list)
{
    for (uint64_t left = reader_u64(reader); left > 0 && !reader->failed; left--) {
        string_list_add(list, (const char *)reader_take_while(reader, is_not_nul).data);
        reader_u8(reader);
    }
    string_list_add(list, NULL);
    list->count--;
}

bool keeper_order_take(struct keeper_order *order, struct span bytes)
{
    struct reader reader = reader_of(bytes);
    reader_copy(&reader, &order->head, sizeof order->head);
    take_list(&reader, &order->arguments);
    take_list(&reader, &order->environment);
    take_list(&reader, &order->hidden);
    return reader_done(&reader) && order->head.version == KEEPER_ORDER_VERSION &&
           order->head.reach_count <= KEEPER_MAX_REACH && order->arguments.count > 0;
}
