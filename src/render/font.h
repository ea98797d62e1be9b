// The font of charts: those in the folder `fonts` beside the program, where a wheel puts them, or
// else the system's.
#pragma once

#define FONT_FAMILY "sans-serif"

// Call before drawing text. Only the first call does anything.
void font_load(void);
// The file that plain text is drawn from, or NULL when there is no font. The caller frees it.
char *font_file(void);
