#pragma once

/* Exits with the right order of the words, if `command` only hands the job to something else. */
void remote_launchers_refuse(char **command);
