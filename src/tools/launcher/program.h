#pragma once

/* The file that `command` runs. Exits with the reason if there is none that Overspill can enter. */
const char *program_find(char **command);
