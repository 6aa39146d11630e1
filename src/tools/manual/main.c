/* Writes the man page and the shell completions, at build time. It is not installed. */
#include "base/sys.h"
#include "setup/text/say.h"
#include "tools/manual/writers.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv)
{
    static void (*const writers[])(FILE *) = {write_man_page, write_bash_completion,
                                              write_zsh_completion};
    if (argc != 1 + COUNT_OF(writers))
        fail("usage: %s MAN_PAGE BASH_COMPLETION ZSH_COMPLETION", argv[0]);
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        const char *path = argv[1 + i];
        if (!freopen(path, "w", stdout))
            fail("cannot write %s: %s", path, strerror(errno));
        writers[i](stdout);
        finish_output(path);
    }
    return 0;
}
