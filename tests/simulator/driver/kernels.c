/* Interprets PTX: one kernel a module, of straight-line code on unsigned integers. */
#include "simulator/driver/state.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_STEPS = 64, MAX_SLOTS = 64, MAX_PARAMETERS = 8, NAME_BYTES = 32 };

/* Registers, parameters and constants all have a slot. These come first, then the parameters. */
enum { SLOT_THREAD, SLOT_BLOCK, SLOT_BLOCK_SIZE, FIRST_PARAMETER };

enum action { MOVE, ADD, MULTIPLY_ADD, LOAD, STORE, RETURN };

static const struct instruction {
    const char *name;
    enum action action;
    int operands;
    uint64_t mask;
} instructions[] = {
    {"mov.u32", MOVE, 2, UINT32_MAX},
    {"cvt.u64.u32", MOVE, 2, UINT32_MAX},
    {"cvta.to.global.u64", MOVE, 2, UINT64_MAX},
    {"ld.param.u64", MOVE, 2, UINT64_MAX},
    {"add.u64", ADD, 3, UINT64_MAX},
    {"mad.lo.u32", MULTIPLY_ADD, 4, UINT32_MAX},
    {"mad.lo.u64", MULTIPLY_ADD, 4, UINT64_MAX},
    {"ld.global.u64", LOAD, 2, UINT64_MAX},
    {"st.global.u64", STORE, 2, UINT64_MAX},
    {"ret", RETURN, 0, 0},
};

struct CUfunc_st {
    char name[NAME_BYTES];
    char slot_names[MAX_SLOTS][NAME_BYTES];
    int slot_count, parameter_count, step_count;
    struct step {
        const struct instruction *instruction;
        int slots[4];
    } steps[MAX_STEPS];
};

struct CUmod_st {
    struct CUfunc_st kernel;
};

struct launch {
    CUfunction kernel;
    unsigned blocks;
    uint64_t slots[MAX_SLOTS];
};

static int slot_for(CUfunction kernel, const char *name)
{
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (strcmp(kernel->slot_names[slot], name) == 0)
            return slot;
    CHECK(kernel->slot_count < MAX_SLOTS);
    (void)snprintf(kernel->slot_names[kernel->slot_count], NAME_BYTES, "%s", name);
    return kernel->slot_count++;
}

static char *next_word(char **rest)
{
    return strtok_r(NULL, " \t\n,()[]", rest);
}

static bool parse_head(CUfunction kernel, char *head)
{
    slot_for(kernel, "%tid.x");
    slot_for(kernel, "%ctaid.x");
    slot_for(kernel, "%ntid.x");
    for (const char *word; (word = next_word(&head));) {
        if (strcmp(word, ".entry") == 0 && (word = next_word(&head)))
            (void)snprintf(kernel->name, sizeof kernel->name, "%s", word);
        else if (word && strcmp(word, ".u64") == 0 && (word = next_word(&head)))
            kernel->parameter_count = slot_for(kernel, word) + 1 - FIRST_PARAMETER;
    }
    return *kernel->name && kernel->parameter_count <= MAX_PARAMETERS;
}

static bool parse_statement(CUfunction kernel, char *statement)
{
    const char *word = next_word(&statement);
    REQUIRE(word && strcmp(word, ".reg") != 0, true);
    REQUIRE(kernel->step_count < MAX_STEPS, false);
    struct step *step = &kernel->steps[kernel->step_count++];
    for (size_t i = 0; i < COUNT_OF(instructions); i++)
        if (strcmp(word, instructions[i].name) == 0)
            step->instruction = &instructions[i];
    REQUIRE(step->instruction, false);
    for (int i = 0; i < step->instruction->operands; i++) {
        word = next_word(&statement);
        REQUIRE(word, false);
        step->slots[i] = slot_for(kernel, word);
    }
    return !next_word(&statement);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER_WITH_CONTEXT(true);
    *module = calloc(1, sizeof **module);
    char *text = strdup(image);
    char *rest = text;
    bool valid = parse_head(&(*module)->kernel, strsep(&rest, "{")) && rest;
    while (valid && rest)
        valid = parse_statement(&(*module)->kernel, strsep(&rest, ";}"));
    free(text);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER_WITH_CONTEXT(false);
    REQUIRE(strcmp(name, module->kernel.name) == 0, CUDA_ERROR_NOT_FOUND);
    *function = &module->kernel;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y,
                        unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                        unsigned threads_z, unsigned shared_bytes, CUstream stream,
                        void **arguments, void **extra)
{
    ENTER_WITH_CONTEXT(false);
    REQUIRE(function && blocks_x && threads_x && threads_x <= 1024, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(blocks_y * blocks_z * threads_y * threads_z == 1 && !shared_bytes && !extra,
            CUDA_ERROR_NOT_SUPPORTED);
    struct launch *launch = calloc(1, sizeof *launch);
    *launch = (struct launch){function, blocks_x, {[SLOT_BLOCK_SIZE] = threads_x}};
    for (int slot = 0; slot < function->slot_count; slot++)
        if (isdigit((unsigned char)*function->slot_names[slot]))
            launch->slots[slot] = strtoull(function->slot_names[slot], NULL, 0);
    for (int i = 0; i < function->parameter_count; i++)
        memcpy(&launch->slots[FIRST_PARAMETER + i], arguments[i], sizeof(uint64_t));
    return stream_add(stream, (struct work){.kind = WORK_KERNEL, .launch = launch});
}

static bool run_thread(CUdevice device, struct launch *launch, bool loses_writes)
{
    uint64_t *values = launch->slots;
    const struct step *steps = launch->kernel->steps;
    for (const struct step *step = steps; step < steps + launch->kernel->step_count; step++) {
        enum action action = step->instruction->action;
        const int *slots = step->slots;
        uint64_t result = values[slots[1]];
        if (action == RETURN)
            break;
        if (action == ADD) {
            result += values[slots[2]];
        } else if (action == MULTIPLY_ADD) {
            result = result * values[slots[2]] + values[slots[3]];
        } else if (action != MOVE) {
            CUdeviceptr address = values[slots[action == LOAD]];
            size_t bytes = 0;
            bool on_host = false;
            uint64_t *word = (uint64_t *)memory_resolve(device, address, &bytes, &on_host);
            REQUIRE(word && bytes >= sizeof *word && address % sizeof *word == 0, false);
            sim.host_traffic += on_host * sizeof *word;
            if (action == LOAD)
                result = *word;
            else if (!on_host || !loses_writes)
                *word = result;
        }
        if (action != STORE)
            values[slots[0]] = result & step->instruction->mask;
    }
    return true;
}

bool kernel_run(CUdevice device, struct launch *launch)
{
    bool loses_writes = setting("SIM_LOSE_WRITES", 0);
    uint64_t threads = launch->slots[SLOT_BLOCK_SIZE];
    bool legal = true;
    for (uint64_t i = 0; legal && i < launch->blocks * threads; i++) {
        launch->slots[SLOT_BLOCK] = i / threads;
        launch->slots[SLOT_THREAD] = i % threads;
        legal = run_thread(device, launch, loses_writes);
    }
    free(launch);
    return legal;
}
