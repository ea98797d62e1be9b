// Builds the text of a cell's value, piece by piece, for include/cudacell/show.h.
#include "base/utf8.h"
#include "protocol/spelling.h"
#include "worker/runtime.h"
#include "worker/services.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_VALUE = 64 << 10, LONGEST_STRING = 10000 };

static Buf shown;

EXPORTED void cudacell_show_text(const char *text) {
    if (shown.len < LONGEST_VALUE) buf_puts(&shown, text);
}

EXPORTED void cudacell_show_string(const char *bytes, size_t length, char quote) {
    static const char escaped[] = "\n\t\r\\", letters[] = "ntr\\";
    Str text = str_slice((Str){bytes, length}, 0, LONGEST_STRING);
    buf_putc(&shown, quote);
    for (size_t step; text.len; text = str_slice(text, step ? step : 1, text.len)) {
        uint32_t c = 0;
        step = utf8_decode(text, &c);
        const char *escape = c && c < 0x80 ? strchr(escaped, (int)c) : NULL;
        if (escape || c == (uint32_t)quote)
            buf_printf(&shown, "\\%c", escape ? letters[escape - escaped] : quote);
        else if (c < ' ' || c == 0x7f)
            buf_printf(&shown, "\\x%02x", (unsigned char)*text.data);
        else
            buf_add(&shown, str_slice(text, 0, step));
    }
    buf_putc(&shown, quote);
    if (length > LONGEST_STRING) buf_printf(&shown, "... (%zu bytes)", length);
}

EXPORTED void cudacell_show_integer(unsigned long long magnitude, bool negative) {
    if (shown.len < LONGEST_VALUE) buf_printf(&shown, "%s%llu", negative ? "-" : "", magnitude);
}

// The fewest digits that read back as the same number.
EXPORTED void cudacell_show_real(long double value, size_t size) {
    enum { PLAIN_DIGITS = 15 };
    char text[64];
    int digits = 0;
    for (bool same = false; !same && digits < DECIMAL_DIG;) {
        snprintf(text, sizeof text, "%.*Le", digits++, value);
        same = value == (size == sizeof(float)    ? strtof(text, NULL)
                         : size == sizeof(double) ? strtod(text, NULL)
                                                  : strtold(text, NULL));
    }
    const char *mark = strchr(text, 'e');
    long exponent = mark ? strtol(mark + 1, NULL, 10) : 0;
    snprintf(text, sizeof text, "%.*Lg",
             exponent >= digits && exponent < PLAIN_DIGITS ? (int)exponent + 1 : digits, value);
    cudacell_show_text(text);
}

EXPORTED void cudacell_show_pointer(const void *address, const char *signature,
                                    bool to_characters) {
    char *type = worker_type_name(signature), *base = NULL;
    size_t size = 0;
    struct cudaPointerAttributes where = {0};
    if (address) runtime.cudaPointerGetAttributes(&where, address);
    if (!address) {
        buf_puts(&shown, "nullptr");
    } else if (to_characters && where.type != cudaMemoryTypeDevice) {
        cudacell_show_string(address, strlen(address), '"');
    } else {
        buf_printf(&shown, "(%s) %p", type, address);
        const char *memory = where.type == cudaMemoryTypeDevice    ? "device"
                             : where.type == cudaMemoryTypeManaged ? "managed"
                                                                   : "pinned host";
        if (where.type != cudaMemoryTypeUnregistered) buf_printf(&shown, ", %s memory", memory);
        if (where.type != cudaMemoryTypeUnregistered &&
            runtime_find_allocation(address, &base, &size))
            buf_printf(&shown, ": offset %td of %zu bytes", (const char *)address - base, size);
    }
    free(type);
}

EXPORTED void cudacell_show_type(const char *signature) {
    char *type = worker_type_name(signature);
    buf_putc(&shown, '<');
    hide_generated_names(&shown, str_from(type));
    buf_putc(&shown, '>');
    free(type);
}

EXPORTED void cudacell_show_end(void) {
    if (shown.len >= LONGEST_VALUE) buf_puts(&shown, " ...");
    worker_show(&(WorkerMessage){MESSAGE_VALUE, .text = buf_str(&shown)});
    buf_truncate(&shown, 0);
}

void worker_forget_value(void) {
    buf_truncate(&shown, 0);
}
