#include "tools/explain/read/input.h"

#include "base/sys.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLE_BYTES = 512 };

#define MAGIC(bytes) bytes, sizeof bytes - 1

static const struct signature {
    const char *bytes;
    size_t length;
    const char *encoding, *not_log;
} signatures[] = {
    {MAGIC("\xff\xfe\0\0"), .encoding = "UTF-32LE"},
    {MAGIC("\xff\xfe"), .encoding = "UTF-16LE"},
    {MAGIC("\xfe\xff"), .encoding = "UTF-16BE"},
    {MAGIC("\x1f\x8b"), .not_log = "it is compressed; pipe it in from zcat"},
    {MAGIC("\x28\xb5\x2f\xfd"), .not_log = "it is compressed; pipe it in from zstdcat"},
    {MAGIC("\xfd\x37zXZ"), .not_log = "it is compressed; pipe it in from xzcat"},
    {MAGIC("PK\3\4"), .not_log = "it is a zip archive; unpack the log first"},
};

static bool read_more(struct input *input)
{
    ssize_t count = 0;
    do {
        count = read(input->descriptor, input->raw + input->pending,
                     sizeof input->raw - input->pending);
    } while (count < 0 && errno == EINTR);
    if (count < 0)
        input->error = errno;
    else
        input->pending += (size_t)count;
    return count > 0;
}

static bool looks_binary(const char *bytes, size_t length)
{
    size_t controls = 0, zeros = 0;
    for (size_t i = 0; i < length; i++) {
        zeros += !bytes[i];
        controls += (unsigned char)bytes[i] < ' ' && !strchr("\a\b\t\n\f\r\033", bytes[i]);
    }
    return controls * 32 > length || zeros * 8 > length * 7;
}

static void identify(struct input *input)
{
    while (input->pending < SAMPLE_BYTES && read_more(input)) {
    }
    for (const struct signature *s = signatures; s < signatures + COUNT_OF(signatures); s++) {
        if (input->pending < s->length || memcmp(input->raw, s->bytes, s->length) != 0)
            continue;
        input->not_log = s->not_log;
        if (s->encoding) {
            input->converter = iconv_open("UTF-8", s->encoding);
            input->converts = input->converter != (iconv_t)-1;
        }
        return;
    }
    if (looks_binary(input->raw, input->pending))
        input->not_log = "it is binary data, not a log";
}

static size_t convert(struct input *input, char *out)
{
    char *from = input->raw, *to = out;
    size_t room = INPUT_CHUNK;
    while (iconv(input->converter, &from, &input->pending, &to, &room) == (size_t)-1 &&
           errno == EILSEQ) {
        from += 2;
        input->pending -= 2;
    }
    memmove(input->raw, from, input->pending);
    return (size_t)(to - out);
}

/* This also reads UTF-16 that has no mark or was appended, and the holes of a rotated log. */
static size_t drop_zeros(char *bytes, size_t length)
{
    if (!memchr(bytes, 0, length))
        return length;
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = bytes[i];
        bytes[kept] = byte;
        kept += byte != 0;
    }
    return kept;
}

bool input_read(struct input *input, char *out, size_t *length)
{
    if (!input->started)
        identify(input);
    if (input->started ? !read_more(input) : !input->pending)
        return false;
    input->started = true;
    if (input->converts) {
        *length = convert(input, out);
    } else {
        *length = input->pending;
        memcpy(out, input->raw, input->pending);
        input->pending = 0;
    }
    *length = drop_zeros(out, *length);
    return true;
}

void input_close(struct input *input)
{
    if (input->converts)
        iconv_close(input->converter);
}
