/* A model of a training job tells the forecast what it does, and asks it before every touch. */
#include "support/unit.h"

#include "runtime/predict/forecast.h"

enum { LAYERS = 30, NEAR = 64, SEEDS = 8 };

#define SEGMENT MIB

struct tensor {
    uint64_t bytes;
    forecast_block followed;
    bool written;
};

static struct forecast *forecast;
static struct tensor weights[LAYERS], saved[LAYERS];
static uint64_t seed, asked, foreseen;
static unsigned noise_percent;

static void allocate(struct tensor *tensor, uint32_t site, uint64_t bytes)
{
    *tensor = (struct tensor){bytes, forecast_allocate(forecast, site, bytes, tensor), false};
}

static void release(struct tensor *tensor)
{
    forecast_free(forecast, tensor->followed);
    *tensor = (struct tensor){0};
}

static bool is_foreseen(const struct tensor *tensor, uint64_t offset)
{
    struct prediction next[NEAR];
    bool found = false;
    for (size_t i = forecast_predict(forecast, next, NEAR); i-- > 0;) {
        const struct tensor *owner = next[i].owner;
        /* Whatever it has learnt, it never names memory that is not there. */
        assert_true(!owner || (next[i].offset <= owner->bytes &&
                               next[i].bytes <= owner->bytes - next[i].offset));
        found |= owner == tensor && !next[i].is_free && next[i].offset < offset + SEGMENT &&
                 offset < next[i].offset + next[i].bytes + SEGMENT;
    }
    return found;
}

static void use(struct tensor *tensor)
{
    for (uint64_t offset = 0; offset < tensor->bytes; offset += SEGMENT) {
        asked += tensor->written;
        foreseen += tensor->written && is_foreseen(tensor, offset);
        forecast_touch(forecast, tensor->followed, offset);
    }
    tensor->written = true;
}

static void operate(uint32_t site, struct tensor *one, struct tensor *other, uint64_t bytes)
{
    struct tensor temporary;
    if (random_below(&seed, 100) < noise_percent) {
        allocate(&temporary, 1000 + (uint32_t)random_below(&seed, 5), SEGMENT);
        release(&temporary);
    }
    allocate(&temporary, site, bytes);
    use(one);
    use(other);
    use(&temporary);
    release(&temporary);
}

/* All layers allocate at the same sites, as in a transformer. */
static void step(uint64_t bytes, bool training)
{
    uint32_t base = training ? 0 : 100;
    asked = foreseen = 0;
    for (uint32_t site = 10; site < 16; site++)
        operate(base + site, &weights[0], &weights[1], SEGMENT);
    for (size_t layer = 0; layer < LAYERS; layer++) {
        allocate(&saved[layer], base + 1, bytes);
        operate(base + 2, &weights[layer], &saved[layer], bytes);
        operate(base + 3, &weights[layer], &saved[layer], bytes);
        if (!training)
            release(&saved[layer]);
    }
    for (size_t layer = LAYERS; training && layer-- > 0;) {
        operate(4, &saved[layer], &weights[layer], bytes);
        operate(5, &saved[layer], &weights[layer], bytes);
        release(&saved[layer]);
    }
}

static void start(uint64_t new_seed, unsigned noise)
{
    if (forecast)
        forecast_destroy(forecast);
    forecast = forecast_create(1 << 14, SEGMENT);
    seed = new_seed;
    noise_percent = noise;
    for (size_t i = 0; i < LAYERS; i++)
        weights[i] = (struct tensor){2 * MIB, forecast_adopt(forecast, 2 * MIB, &weights[i]), true};
}

#define assert_foreseen(percent) assert_in_range(100 * foreseen / asked, percent, 100)

TEST(it_says_nothing_about_what_it_has_not_seen)
{
    struct prediction next[NEAR];
    start(0, 0);
    for (uint32_t i = 0; i < 2000; i++) {
        struct tensor tensor;
        allocate(&tensor, (uint32_t)random_next(&seed), 3 * MIB);
        use(&tensor);
        assert_int_equal(forecast_predict(forecast, next, NEAR), 0);
        release(&tensor);
    }
}

/* As in forecast.h. */
TEST(a_new_block_inherits_the_fate_of_the_one_from_its_site)
{
    struct tensor a, b;
    start(0, 0);
    for (int number = 0; number < 30; number++) {
        allocate(&a, 1, MIB);
        use(&weights[0]);
        use(&a);
        allocate(&b, 2, MIB);
        use(&b);
        use(&a);
        release(&a);
        release(&b);
        forecast_end_step(forecast);
    }
    allocate(&a, 1, 2 * MIB);
    use(&weights[0]);
    use(&a);

    struct prediction next[NEAR];
    assert_true(forecast_predict(forecast, next, NEAR) >= 3);
    assert_true(!next[0].owner && !next[0].is_free && next[0].bytes == MIB);
    assert_true(next[1].owner == &a && !next[1].is_free && next[1].bytes == 2 * MIB);
    assert_true(next[2].owner == &a && next[2].is_free);
}

/* Long enough for the log to wrap many times. */
TEST(it_follows_changing_sizes_and_stray_allocations)
{
    for (uint64_t each = 0; each < SEEDS; each++) {
        start(each, 5);
        for (int number = 1; number <= 20; number++) {
            step(4 * MIB + random_below(&seed, 3 * MIB), true);
            if (number > 2)
                assert_foreseen(65);
        }
    }
}

TEST(it_returns_to_training_after_validation)
{
    start(0, 0);
    for (int epoch = 0; epoch < 3; epoch++) {
        for (int number = 0; number < 3; number++) {
            step(4 * MIB, true);
            if (epoch > 0 || number > 0)
                assert_foreseen(98);
        }
        for (int number = 0; number < 3; number++)
            step(6 * MIB, false);
        assert_foreseen(98);
    }
}

TEST(hints_keep_it_on_course_in_much_noise)
{
    start(0, 20);
    for (int number = 1; number <= 6; number++) {
        step(4 * MIB, true);
        forecast_end_step(forecast);
    }
    assert_foreseen(85);
}

/* As Caffe does, with a thread that allocates images all the while. */
TEST(it_learns_a_job_that_allocates_once)
{
    start(0, 0);
    for (int number = 0; number < 8; number++) {
        asked = foreseen = 0;
        for (size_t i = 0; i < 2 * (size_t)LAYERS; i++) {
            struct tensor image;
            allocate(&image, 7, 100 * KIB);
            release(&image);
            use(&weights[i < LAYERS ? i : 2 * LAYERS - 1 - i]);
        }
    }
    assert_foreseen(95);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_says_nothing_about_what_it_has_not_seen),
        cmocka_unit_test(a_new_block_inherits_the_fate_of_the_one_from_its_site),
        cmocka_unit_test(it_follows_changing_sizes_and_stray_allocations),
        cmocka_unit_test(it_returns_to_training_after_validation),
        cmocka_unit_test(hints_keep_it_on_course_in_much_noise),
        cmocka_unit_test(it_learns_a_job_that_allocates_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
