#include "support/unit.h"

#include "setup/machine/memory.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[32];

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static int make_machine(__attribute__((unused)) void **state)
{
    (void)snprintf(root, sizeof root, "machine-XXXXXX");
    assert_non_null(mkdtemp(root));
    put("proc/meminfo", "MemTotal: 16384 kB\nMemFree: 1024 kB\nMemAvailable: 8192 kB\n");
    return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static int remove_machine(__attribute__((unused)) void **state)
{
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void expect(uint64_t total, uint64_t available)
{
    struct machine_memory memory = machine_memory(root);
    assert_int_equal(memory.total, total);
    assert_int_equal(memory.available, available);
}

TEST(without_cgroups)
{
    expect(16 * MIB, 8 * MIB);
}

TEST(v2_takes_the_tightest_ancestor_and_counts_caches_as_free)
{
    put("proc/self/cgroup", "0::/slurm/job/step\n");
    put("proc/self/mountinfo", "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n");
    put("sys/fs/cgroup/slurm/job/step/memory.max", "max\n");
    expect(16 * MIB, 8 * MIB);
    put("sys/fs/cgroup/slurm/job/memory.max", "4000000\n");
    put("sys/fs/cgroup/slurm/job/memory.current", "3000000\n");
    put("sys/fs/cgroup/slurm/job/memory.stat", "inactive_file 2000000\nactive_file 500000\n");
    expect(4000000, 3500000);
    put("sys/fs/cgroup/slurm/memory.high", "9000000\n");
    put("sys/fs/cgroup/slurm/memory.current", "8000000\n");
    expect(4000000, 1000000);
}

TEST(v1_in_a_container_that_sees_only_its_subtree)
{
    put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc/inner\n0::/\n");
    put("proc/self/mountinfo",
        "40 35 0:31 /other /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
        "41 35 0:32 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    put("sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "700000\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 200000\n");
    expect(2000000, 1500000);
    put("sys/fs/cgroup/memory/inner/memory.limit_in_bytes", "1000000\n");
    expect(1000000, 1000000);
}

/* systemd spells a dash as \x2d, whose backslash mountinfo escapes again. */
TEST(escaped_names_in_the_mount_table)
{
    put("proc/self/cgroup", "0::/my\\x2djob/inner\n");
    put("proc/self/mountinfo", "35 24 0:30 /my\\134x2djob /c\\040g rw - cgroup2 cgroup2 rw\n");
    put("c g/inner/memory.max", "3000000\n");
    expect(3000000, 3000000);
}

#define ON_A_MACHINE(test) cmocka_unit_test_setup_teardown(test, make_machine, remove_machine)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_MACHINE(without_cgroups),
        ON_A_MACHINE(v2_takes_the_tightest_ancestor_and_counts_caches_as_free),
        ON_A_MACHINE(v1_in_a_container_that_sees_only_its_subtree),
        ON_A_MACHINE(escaped_names_in_the_mount_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
