#include "base/frontend.h"

void frontend_printf(Frontend *frontend, Stream stream, const char *format, ...) {
    Buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    frontend->write(frontend, stream, buf_str(&text));
    buf_free(&text);
}
