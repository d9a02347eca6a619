#include "supply/vet/service.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_OPEN 512
#define MAX_HEAD (4 * KIB)
#define HEAD_END "\r\n\r\n"
#define OPENED "HTTP/1.1 200 OK" HEAD_END
#define ANSWER                                                                   \
    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 3\r\n" \
    "Connection: close" HEAD_END "{}\n"

void service_release(struct vet_service *service)
{
    for (size_t i = 0; i < service->visit_count; i++) {
        fd_release(&service->visits[i].fd);
        buffer_release(&service->visits[i].head);
        free(service->visits[i].target);
    }
    free(service->visits);
    fd_release(&service->listener);
}

bool service_open(struct vet_service *service, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = service->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) < 0)
        return fail_errno(error, "cannot listen on loopback for the fixture");
    service->port = ntohs(address.sin_port);
    return true;
}

/* Each reply is far smaller than a socket's buffer. */
static uint64_t reply(const struct visit *visit, const char *text)
{
    ssize_t sent = send(visit->fd, text, strlen(text), MSG_NOSIGNAL);
    return sent < 0 ? 0 : (uint64_t)sent;
}

static void take_head(struct visit *visit, struct span bytes)
{
    buffer_put(&visit->head, bytes);
    if (!strstr(buffer_string(&visit->head), HEAD_END)) {
        if (visit->head.length > MAX_HEAD)
            fd_release(&visit->fd);
        return;
    }
    struct reader request = reader_of(buffer_span(&visit->head));
    if (reader_accept(&request, "CONNECT "))
        visit->target = span_to_string(reader_until(&request, ' '));
    buffer_release(&visit->head);
    if (visit->target)
        reply(visit, OPENED);
    else
        fd_release(&visit->fd);
}

static void serve(struct visit *visit)
{
    uint8_t room[64 * KIB];
    ssize_t got = recv(visit->fd, room, sizeof room, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        fd_release(&visit->fd);
    } else if (!visit->target) {
        take_head(visit, span_of(room, (size_t)got));
    } else {
        if (visit->received == 0) {
            visit->sent = reply(visit, ANSWER);
            shutdown(visit->fd, SHUT_WR);
        }
        visit->received += (uint64_t)got;
    }
}

static bool admit(struct vet_service *service, struct error *error)
{
    int fd = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR ||
               fail_errno(error, "the fixture cannot accept a connection");
    service->visits = memory_grow(service->visits, service->visit_count, sizeof *service->visits);
    service->visits[service->visit_count++] = (struct visit){.fd = fd};
    return true;
}

bool service_run(struct vet_service *service, int done, struct error *error)
{
    for (;;) {
        struct pollfd watched[MAX_OPEN + 2];
        size_t open[MAX_OPEN];
        size_t count = 0;
        for (size_t i = 0; i < service->visit_count && count < MAX_OPEN; i++) {
            if (service->visits[i].fd < 0)
                continue;
            open[count] = i;
            watched[count++] = (struct pollfd){service->visits[i].fd, POLLIN, 0};
        }
        watched[count] = (struct pollfd){count < MAX_OPEN ? service->listener : -1, POLLIN, 0};
        watched[count + 1] = (struct pollfd){done, POLLIN, 0};
        int ready = (int)TEMP_FAILURE_RETRY(poll(watched, count + 2, done < 0 ? 0 : -1));
        if (ready < 0)
            return fail_errno(error, "the fixture cannot wait for its connections");
        if (ready == 0)
            return true;
        for (size_t i = 0; i < count; i++) {
            if (watched[i].revents)
                serve(&service->visits[open[i]]);
        }
        if (watched[count].revents && !admit(service, error))
            return false;
        if (watched[count + 1].revents)
            done = -1;
    }
}
