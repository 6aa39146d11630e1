/* The record's bytes, and a reader that nothing can upset. */
#include "support/unit.h"

#include "fuzz/record.h"
#include "tools/record/reader.h"
#include "tools/record/writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t any_number(uint64_t *seed)
{
    static const uint64_t widths[] = {0, 1, 2, 3, 7, 14, 22, 27, 30, 33, 53};
    return random_below(seed, (uint64_t)1 << widths[random_below(seed, COUNT_OF(widths))]);
}

static struct entry any_entry(uint64_t *seed, uint64_t time)
{
    static const char *const texts[] = {NULL, "a.py", "\033[2J</script>", "\xff\xc3", "%s%n", "é"};
    struct entry entry = {.type = (enum entry_type)(1 + random_below(seed, ENTRY_TYPES - 1)),
                          .time = time};
    for (size_t i = 0; i < MAX_ENTRY_NUMBERS; i++)
        entry.numbers[i] =
            i < 2 && random_below(seed, 4) ? random_below(seed, 3) : any_number(seed);
    for (size_t i = random_below(seed, MAX_ENTRY_TEXTS + 1); i-- > 0;)
        entry.texts[i] = texts[random_below(seed, COUNT_OF(texts))];
    return entry;
}

struct replay {
    uint64_t seed, count;
};

static void expect_next(const struct entry *entry, void *context)
{
    struct replay *replay = context;
    struct entry wanted = any_entry(&replay->seed, 1000 * replay->count++);
    assert_int_equal(entry->type, wanted.type);
    assert_int_equal(entry->time, wanted.time);
    assert_memory_equal(entry->numbers, wanted.numbers, sizeof wanted.numbers);
    for (size_t i = 0; i < MAX_ENTRY_TEXTS; i++)
        assert_string_equal(entry->texts[i] ? entry->texts[i] : "",
                            wanted.texts[i] ? wanted.texts[i] : "");
}

static size_t write_record(uint64_t count, uint64_t each_frame, char *bytes, size_t room)
{
    static struct writer writer;
    char path[32];
    int fd = memfd_create("record", 0);
    uint64_t seed = 1;
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_null(writer_open(&writer, path));
    for (uint64_t i = 0; i < count; i++) {
        struct entry entry = any_entry(&seed, 1000 * i);
        writer_add(&writer, &entry);
        if ((i + 1) % each_frame == 0)
            writer_flush(&writer);
    }
    ssize_t length = read(fd, bytes, room);
    assert_in_range(length, 1, room - 1);
    close(writer.fd);
    close(fd);
    return (size_t)length;
}

static struct reading read_back(char *bytes, size_t length, uint64_t *count)
{
    struct replay replay = {.seed = 1};
    FILE *file = fmemopen(bytes, length, "r");
    struct reading reading = record_read(file, expect_next, &replay);
    (void)fclose(file);
    *count = replay.count;
    return reading;
}

TEST(entries_come_back_as_written)
{
    static char bytes[MIB];
    uint64_t count = 0;
    size_t length = write_record(5000, 5000, bytes, sizeof bytes);
    assert_true(length > 3 * MAX_FRAME_BYTES);
    assert_int_equal(read_back(bytes, length, &count).state, RECORD_WHOLE);
    assert_int_equal(count, 5000);
}

TEST(any_cut_or_changed_byte_leaves_only_true_entries)
{
    static char bytes[8 * KIB];
    uint64_t count = 0;
    size_t length = write_record(20, 4, bytes, sizeof bytes);
    size_t whole_prefixes = 0;
    for (size_t at = 1; at < length; at++) {
        struct reading cut = read_back(bytes, at, &count);
        whole_prefixes += !cut.problem && cut.state == RECORD_WHOLE;
        assert_true(count % 4 == 0 && count < 20);
        bytes[at] ^= 0x21;
        struct reading changed = read_back(bytes, length, &count);
        assert_true(changed.problem || (changed.state != RECORD_WHOLE && count < 20));
        bytes[at] ^= 0x21;
    }
    assert_int_equal(whole_prefixes, 20 / 4);
}

/* A later release's type, with a field too many, and then one of ours. */
TEST(what_a_later_release_adds_is_passed_over)
{
    const uint8_t bytes[] = "\x63\x05\x11\x01"
                            "0123456789abcdefg"
                            "text\0"
                            "\x0e\x01\x01\x00\x07";
    struct entry entry;
    uint64_t clock = 0;
    size_t first = entry_decode(bytes, sizeof bytes - 1, &clock, &entry);
    assert_int_equal(entry.type, ENTRY_TYPES);
    assert_int_equal(entry_decode(bytes + first, sizeof bytes - 1 - first, &clock, &entry), 5);
    assert_true(entry.type == ENTRY_END && entry.time == 6 && entry.end.exit_status == 7);
}

TEST(nonsense_in_sound_frames_is_reported_safely)
{
    static uint8_t bytes[MAX_FRAME_BYTES];
    for (uint64_t round = 0, seed = 2; round < 60; round++) {
        size_t length = 0;
        uint64_t clock = 0;
        for (uint64_t left = random_below(&seed, 500); left--;) {
            struct entry entry = any_entry(&seed, clock + any_number(&seed) / 1024);
            length += entry_encode(&entry, &clock, bytes + length);
        }
        assert_int_equal(LLVMFuzzerTestOneInput(bytes, length), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_come_back_as_written),
        cmocka_unit_test(any_cut_or_changed_byte_leaves_only_true_entries),
        cmocka_unit_test(what_a_later_release_adds_is_passed_over),
        cmocka_unit_test(nonsense_in_sound_frames_is_reported_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
