// Carries encoded messages over a socket, between the kernel process and one of its helpers.
#pragma once

#include "base/frontend.h"

typedef enum {
    RECEIVED,
    RECEIVED_NOTHING,   // the peer is gone
    RECEIVED_MALFORMED, // the channel is of no further use
} Receipt;

// False when the peer is gone. Safe in a signal handler.
bool channel_send(int fd, Str message);
// Waits for a whole message, and appends its bytes. With a frontend, an interrupt ends the wait.
Receipt channel_receive(int fd, Frontend *frontend, Buf *message);
