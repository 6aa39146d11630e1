/* The checks on a command before it starts. Each exits with the reason if it cannot be run. */
#pragma once

/* Refuses `docker run`, `srun` and the like, whose job would run beyond Overspill's reach. */
void remote_launchers_refuse(char **command);

/* The file that `command` runs, if the library can be loaded into it. */
const char *program_find(char **command);
