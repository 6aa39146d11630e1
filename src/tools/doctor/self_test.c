#include "tools/doctor/self_test.h"

#include "job/job.h"
#include "setup/location.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_WORDS = 32 };

static void append(const char **list, const char *const *words)
{
    while (*list)
        list++;
    while (*words)
        *list++ = *words++;
}

bool self_test_run(struct child *child, const char *name, const char *const *options,
                   const char *const *variables, struct text *problem)
{
    const char *program = own_program();
    const char *command[MAX_WORDS] = {program, "run", "--quiet"};
    append(command, options);
    append(command, (const char *[]){"--", program, "doctor", NULL});

    /* The user's budgets are meant for a larger job. */
    struct text choice = {0};
    text_add(&choice, SELF_TEST_VARIABLE "=%s", name);
    const char *changes[MAX_WORDS] = {choice.chars,         "OVERSPILL_RAM",  "OVERSPILL_GPU",
                                      "OVERSPILL_OVERFLOW", "OVERSPILL_DISK", "OVERSPILL_RECORD"};
    append(changes, variables);

    child_run(child, command, changes, USUAL_PATIENCE_SECONDS);
    const char *told = child_fact(child, "problem");
    *problem = (struct text){0};
    if (told)
        text_add(problem, "%s", told);
    else
        text_add(problem, "the test job %s", child_ending(child).chars);
    return child_succeeded(child) && child_fact(child, "passed");
}

int self_test_perform(void (*work)(void))
{
    const char *address = getenv(JOB_VARIABLE);
    if (!address || job_attach(address) != 0)
        self_test_fail("the test job cannot reach the launcher through /proc");
    work();
    child_tell("passed", "yes");
    return 0;
}

void self_test_fail(const char *format, ...)
{
    struct text problem = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&problem, format, arguments);
    va_end(arguments);
    child_tell("problem", "%s", problem.chars);
    _exit(1);
}
