// What a piece of work is certain to come after, on any GPU.
//
// Work is numbered as it is issued, and an Order is a set of those numbers. To keep it small, only
// the 128 numbers up to its newest are told apart. Older ones count as members, so work that is
// issued further apart than that is never taken for a race.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { ORDER_WINDOW = 128 };

// Empty when zeroed.
typedef struct {
    uint64_t newest;
    unsigned __int128 members; // bit i stands for newest - i
} Order;

Order order_union(Order a, Order b);
bool order_has(Order order, uint64_t number);
// Adds a new number, which is then its `newest`. Needs the runtime's lock.
Order order_extend(Order before);
// What it was extended from.
Order order_without_newest(Order order);
// The last number given out. Safe in a signal handler.
uint64_t order_last_number(void);
