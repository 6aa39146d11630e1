/* Each writes one file from the commands' own descriptions. */
#pragma once

#include <stdio.h>

void write_man_page(FILE *out);
void write_bash_completion(FILE *out);
void write_zsh_completion(FILE *out);
