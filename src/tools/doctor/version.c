#include "tools/doctor/version.h"

#include <ctype.h>
#include <stdlib.h>

enum { MIN_PACKED = 1000, LARGEST = 1000000 };

static struct version parse(const char *text, struct version (*unpack)(int number))
{
    char *end = NULL;
    long major = text ? strtol(text, &end, 10) : 0;
    if (major <= 0 || major > LARGEST)
        return (struct version){0};
    if (major >= MIN_PACKED)
        return unpack((int)major);
    long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return (struct version){(int)major, minor > 0 && minor < MIN_PACKED ? (int)minor : 0};
}

struct version version_parse(const char *text)
{
    return parse(text, version_of_cuda);
}

struct version version_parse_cudnn(const char *text)
{
    return parse(text, version_of_cudnn);
}

bool version_states_minor(const char *text)
{
    char *end = NULL;
    return strtol(text, &end, 10) >= MIN_PACKED || (*end == '.' && isdigit((unsigned char)end[1]));
}
