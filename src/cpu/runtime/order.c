#include "cpu/runtime/order.h"

#include <stdatomic.h>

static atomic_uint_fast64_t last_number;

Order order_union(Order a, Order b) {
    if (a.newest < b.newest) return order_union(b, a);
    if (a.newest - b.newest < ORDER_WINDOW) a.members |= b.members << (a.newest - b.newest);
    return a;
}

bool order_has(Order order, uint64_t number) {
    if (number > order.newest) return false;
    return order.newest - number >= ORDER_WINDOW || (order.members >> (order.newest - number) & 1);
}

Order order_extend(Order before) {
    return order_union(before, (Order){++last_number, 1});
}

Order order_without_newest(Order order) {
    return (Order){order.newest, order.members >> 1 << 1};
}

uint64_t order_last_number(void) {
    return last_number;
}
