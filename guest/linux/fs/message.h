/* 9P messages, whole and with their headers: see guest/abi/ninep.h. */
#pragma once

#include "guest/abi/ninep.h"
#include "guest/linux/init.h"

/* Replaces `message`. It is finished by message_send. */
void message_start(struct buffer *message, uint8_t type, uint16_t tag);
void message_put_string(struct buffer *message, struct span string);

bool message_send(int fd, struct buffer *message);
bool message_receive(int fd, struct buffer *message);

uint8_t message_type(const struct buffer *message);
uint16_t message_tag(const struct buffer *message);
struct reader message_fields(const struct buffer *message);
struct span message_take_string(struct reader *fields);

/* Asks the host. Returns the errno of an error reply, or EACCES if the host has gone. */
int message_exchange(int host, struct buffer *request, struct buffer *reply);
