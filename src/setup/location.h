/* Where Overspill is installed. Both exit if they cannot tell. */
#pragma once

const char *own_program(void);

/* Holds the library and the Python files. */
const char *support_folder(void);
