#include "tests/broker/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/path.h"
#include "support/file.h"

struct stage stage;

static void on_end(void *owner, const struct broker_end *end)
{
    assert_ptr_equal(owner, &stage);
    assert_false(stage.ended);
    stage.ended = true;
    stage.end = *end;
}

static void on_closed(void *owner)
{
    ((struct stage *)owner)->closed_connections++;
}

static void on_decision(void *owner, const struct decision_receipt *receipt, uint64_t seq)
{
    (void)seq;
    ((struct stage *)owner)->refusals += receipt->check != NULL;
}

static void on_missing_call(void *owner, uint32_t number)
{
    buffer_put_format(&((struct stage *)owner)->notices, "call %u;", number);
}

static void on_kill(void *owner, struct span name)
{
    buffer_put_format(&((struct stage *)owner)->notices, "kill %.*s;", (int)name.length, name.data);
}

int stage_setup(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(022);
    stage = (struct stage){.scratch = harness_scratch()};
    stage.work = harness_path("%s/work", stage.scratch);
    stage.evidence = harness_path("%s/evidence", stage.scratch);
    stage.gate.quotas = quotas_default();
    stage.options = (struct broker_options){
        .loop = &stage.loop,
        .gate = &stage.gate,
        .services = &stage.services,
        .folders = stage.folders,
        .roots = stage.roots,
        .stdin_fd = -1,
        .stdout_fd = -1,
        .stderr_fd = -1,
        .events = {on_end, on_closed, on_decision, on_missing_call, on_kill},
        .owner = &stage,
    };
    struct error error;
    assert_ok(loop_open(&stage.loop, &error), &error);
    key_generate(&stage.key);
    return mkdir(stage.work, 0755);
}

int stage_teardown(void **state)
{
    (void)state;
    broker_release(&stage.broker);
    witness_release(&stage.witness);
    gate_release(&stage.gate);
    policy_set_release(&stage.policies);
    services_release(&stage.services);
    grants_release(&stage.grants);
    loop_close(&stage.loop);
    buffer_release(&stage.notices);
    json_release(&stage.receipts);
    for (size_t i = 0; i < stage.options.folder_count; i++)
        close(stage.folders[i].fd);
    while (stage.socket_count > 0)
        stage_hang_up(stage.sockets[0]);
    return 0;
}

void stage_reset(void)
{
    stage_teardown(NULL);
    assert_int_equal(stage_setup(NULL), 0);
}

void stage_grant(const char *host_path, const char *guest_path, const char *mode)
{
    struct error error;
    const char *text = harness_path("filesystem=%s:%s:%s", host_path, guest_path, mode);
    assert_ok(grants_add(&stage.grants, text, &error), &error);
    stage.folders[stage.options.folder_count++] = (struct granted_folder){
        .fd = open(host_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .guest_path = guest_path,
        .writable = strcmp(mode, "rw") == 0,
    };
}

void stage_protect(const char *path, bool readable)
{
    stage.roots[stage.options.root_count++] = (struct trust_root){path, readable};
}

void stage_quota(const char *text)
{
    struct error error;
    assert_ok(quotas_set(&stage.gate.quotas, text, &error), &error);
}

bool stage_try_start(struct error *error)
{
    if (!stage.without_packs)
        assert_ok(policy_set_add_packs(&stage.policies, NULL, 0, error), error);
    if (stage.policy)
        assert_ok(policy_set_add(&stage.policies, POLICY_OPERATOR, "policy.cedar",
                                 span_of_string(stage.policy), error),
                  error);
    stage.settings.grants = &stage.grants;
    if (!services_plan(&stage.services, &stage.settings, error))
        return false;
    stage.gate.grants = &stage.grants;
    stage.gate.policies = &stage.policies;
    gate_open(&stage.gate);

    struct partition_id id = witness_new_partition_id();
    struct witness_options log = {stage.evidence, &stage.key, id.text, "kvm", WITNESS_SYNC_GROUP};
    stage.witness = stage.options.witness = witness_open(&log, error);
    assert_ok(stage.witness, error);
    stage.broker = broker_open(&stage.options, error);
    struct launch_claims claims = {.virtualization = "emulated", .origin = "boot"};
    return stage.broker && witness_launch(stage.witness, &claims, NULL, error);
}

void stage_start(void)
{
    struct error error;
    assert_ok(stage_try_start(&error), &error);
}

struct broker_summary stage_finish(void)
{
    struct broker_summary summary;
    struct error error;
    assert_ok(broker_finish(stage.broker, &summary, &error), &error);
    return summary;
}

static void do_nothing(struct timer *timer)
{
    (void)timer;
}

void stage_turn(void)
{
    struct timer at_once = {.expired = do_nothing};
    struct error error;
    loop_arm(&stage.loop, &at_once, 0);
    assert_ok(loop_turn(&stage.loop, &error), &error);
}

static bool has_work(void)
{
    struct epoll_event event;
    return epoll_wait(stage.loop.epoll, &event, 1, 0) > 0;
}

void stage_settle(void)
{
    for (int turns = 0; has_work(); turns++) {
        assert_true(turns < 100000); /* or the broker spins */
        stage_turn();
    }
}

int stage_connect(void)
{
    int pair[2];
    struct error error;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    assert_ok(broker_adopt(stage.broker, pair[0], &error), &error);
    return stage.sockets[stage.socket_count++] = pair[1];
}

void stage_hang_up(int socket)
{
    for (size_t i = 0; i < stage.socket_count; i++) {
        if (stage.sockets[i] == socket)
            stage.sockets[i] = stage.sockets[--stage.socket_count];
    }
    close(socket);
}

void stage_send(int socket, struct span bytes)
{
    struct reader rest = reader_of(bytes);
    while (!reader_done(&rest) && !stage.ended) {
        ssize_t count = send(socket, rest.rest.data, rest.rest.length, MSG_DONTWAIT);
        if (count < 0) {
            assert_int_equal(errno, EAGAIN);
            assert_true(has_work());
            stage_turn();
        } else {
            reader_take(&rest, (size_t)count);
        }
    }
}

bool stage_receive(int socket, size_t length, struct buffer *out)
{
    while (length > 0) {
        ssize_t count = recv(socket, buffer_reserve(out, length), length, MSG_DONTWAIT);
        if (count > 0) {
            buffer_commit(out, (size_t)count);
            length -= (size_t)count;
        } else if (count == 0 || errno != EAGAIN || stage.ended) {
            return false;
        } else {
            assert_true(has_work()); /* or the answer will never come */
            stage_turn();
        }
    }
    return true;
}

void stage_send_request(int socket, uint16_t kind, const char *body)
{
    struct channel_request header = {CHANNEL_MAGIC, CHANNEL_VERSION, kind, (uint32_t)strlen(body)};
    stage_send(socket, span_of(&header, sizeof header));
    stage_send(socket, span_of_string(body));
}

uint32_t stage_request(int socket, uint16_t kind, const char *body)
{
    stage_send_request(socket, kind, body);
    AUTO_BUFFER struct buffer reply = {0};
    assert_true(stage_receive(socket, sizeof(struct channel_reply), &reply));
    struct reader fields = reader_of(buffer_span(&reply));
    uint32_t status = reader_u32(&fields);
    assert_true(stage_receive(socket, reader_u32(&fields), &reply));
    return status;
}

int receipt_count(void)
{
    AUTO_BUFFER struct buffer log = {0};
    struct error error;
    const char *path = harness_path("%s/" WITNESS_RECEIPTS_FILE, stage.evidence);
    assert_ok(file_read(path, GIB, &log, &error), &error);
    json_release(&stage.receipts);
    stage.receipts = cJSON_CreateArray();
    struct reader lines = reader_of(buffer_span(&log));
    reader_until(&lines, '\n');
    while (!reader_done(&lines)) {
        AUTO_JSON cJSON *envelope = json_parse(reader_until(&lines, '\n'), &error);
        assert_ok(envelope, &error);
        json_add(stage.receipts, NULL, cJSON_DetachItemFromObject(envelope, "payload"));
    }
    return cJSON_GetArraySize(stage.receipts);
}

const cJSON *receipt_from_end(int back)
{
    int count = receipt_count();
    assert_true(back < count);
    return cJSON_GetArrayItem(stage.receipts, count - 1 - back);
}

const cJSON *last_receipt(void)
{
    return receipt_from_end(0);
}

void assert_member(const cJSON *receipt, const char *name, const char *value)
{
    const char *found = json_get_string(receipt, name);
    assert_string_equal(found ? found : "(absent)", value);
}

void assert_number(const cJSON *receipt, const char *name, uint64_t value)
{
    uint64_t found = 0;
    assert_true(json_get_u64(receipt, name, &found));
    assert_int_equal(found, value);
}

static void assert_decision(const char *action, const char *resource, const char *check)
{
    const cJSON *receipt = last_receipt();
    assert_member(receipt, "resource", resource);
    assert_member(receipt, "tool_name", action);
    assert_member(receipt, "check", check);
}

void assert_allowed(const char *action, const char *resource)
{
    assert_decision(action, resource, "(absent)");
    assert_member(last_receipt(), "decision", "allow");
}

void assert_refused(const char *action, const char *resource, const char *check)
{
    assert_decision(action, resource, check);
    assert_string_not_equal(json_get_string(last_receipt(), "decision"), "allow");
}

const char *host(const char *name)
{
    return harness_path("%s/%s", stage.work, name);
}

void host_write(const char *name, const char *text)
{
    AUTO_FREE char *folder = span_to_string(path_parent(span_of_string(host(name))));
    struct error error;
    assert_ok(file_make_folders(folder, 0755, &error), &error);
    harness_write(host(name), text);
}

bool host_has(const char *name)
{
    struct stat status;
    return lstat(host(name), &status) == 0;
}

void assert_host_holds(const char *name, const char *text)
{
    AUTO_BUFFER struct buffer contents = {0};
    struct error error;
    assert_ok(file_read(host(name), MIB, &contents, &error), &error);
    assert_string_equal(buffer_string(&contents), text);
}
