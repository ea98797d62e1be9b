#include "protocol/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FRAME_MARK = 0x6c6c6563, LONGEST_MESSAGE = 1 << 30 };

typedef struct {
    uint32_t mark; // user code can write to any descriptor by mistake
    uint32_t length;
} FrameHead;

static bool send_all(int fd, Str bytes) {
    while (bytes.len) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(fd, bytes.data, bytes.len, MSG_NOSIGNAL));
        if (sent < 0) return false;
        bytes = str_slice(bytes, (size_t)sent, bytes.len);
    }
    return true;
}

// A frame's head can promise more than will ever come, and the user must be able to end that wait.
static bool await_bytes(int fd, Frontend *frontend) {
    enum { GRACE_MS = 800 };
    struct pollfd channel = {fd, POLLIN, 0};
    while (!frontend->interrupted)
        if (poll(&channel, 1, 0) > 0 || frontend->wait(frontend, &channel, 1, -1) > 0) return true;
    return TEMP_FAILURE_RETRY(poll(&channel, 1, GRACE_MS)) > 0;
}

static bool receive_exactly(int fd, Frontend *frontend, size_t count, Buf *bytes) {
    char chunk[1 << 14];
    while (count) {
        if (frontend && !await_bytes(fd, frontend)) return false;
        ssize_t got =
            TEMP_FAILURE_RETRY(read(fd, chunk, count < sizeof chunk ? count : sizeof chunk));
        if (got <= 0) return false;
        buf_add(bytes, (Str){chunk, (size_t)got});
        count -= (size_t)got;
    }
    return true;
}

bool channel_send(int fd, Str message) {
    FrameHead head = {FRAME_MARK, (uint32_t)message.len};
    return message.len <= LONGEST_MESSAGE &&
           send_all(fd, (Str){(const char *)&head, sizeof head}) && send_all(fd, message);
}

Receipt channel_receive(int fd, Frontend *frontend, Buf *message) {
    Buf bytes = {0};
    FrameHead head = {0};
    bool has_head = receive_exactly(fd, frontend, sizeof head, &bytes);
    if (has_head) memcpy(&head, buf_text(&bytes), sizeof head);
    buf_free(&bytes);
    if (!has_head) return RECEIVED_NOTHING;
    if (head.mark != FRAME_MARK || head.length > LONGEST_MESSAGE) return RECEIVED_MALFORMED;
    return receive_exactly(fd, frontend, head.length, message) ? RECEIVED : RECEIVED_NOTHING;
}
