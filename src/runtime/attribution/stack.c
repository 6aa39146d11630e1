#include "runtime/attribution/stack.h"

#include "base/hash.h"
#include "base/sys.h"
#include "job/event_ring.h"
#include "runtime/attribution/memo.h"

#include <string.h>

enum { MAX_FRAMES = 256, ROLE_BITS = 4, MAX_LINES = (1 << (MEMO_ANSWER_BITS - ROLE_BITS)) - 1 };

/* Beside these, a frame's role can be an activity. */
enum { ROLE_USER = DOING_BATCHING + 1, ROLE_PACKAGE, ROLE_CLOSURE, ROLE_USERS_CLOSURE };

static const struct {
    const char *file, *function; /* how the path inside PyTorch starts; the name, or NULL for any */
    enum activity activity;
} torch_functions[] = {
    {"autograd/__init__.py", "backward", DOING_BACKWARD},
    {"autograd/__init__.py", "grad", DOING_BACKWARD},
    {"optim/optimizer.py", "wrapper", DOING_OPTIMIZER_STEP},
    {"nn/modules/", "__init__", DOING_MODULE_SETUP},
    {"nn/modules/module.py", "_apply", DOING_MODULE_SETUP},
    {"nn/init.py", NULL, DOING_MODULE_SETUP},
    {"serialization.py", "load", DOING_LOADING},
    {"utils/data/", NULL, DOING_BATCHING},
};

static char folders[KNOWN_FOLDERS][MAX_ORIGIN_TEXT];
static const void *_Atomic module_call;
static atomic_uint knowledge; /* changes with the two above, and so outdates the memo */
static struct memo roles;

void stack_know_folder(enum known_folder which, const char *path)
{
    size_t length = strlen(path);
    if (which < KNOWN_FOLDERS && length < sizeof folders[which])
        memcpy(folders[which], path, length + 1);
    knowledge++;
}

void stack_know_module_call(const void *code)
{
    module_call = code;
    knowledge++;
}

static const char *after(const char *text, const char *start)
{
    size_t length = strlen(start);
    return length && strncmp(text, start, length) == 0 ? text + length : NULL;
}

static unsigned role_in_torch(const char *file, const char *function)
{
    for (size_t i = 0; i < COUNT_OF(torch_functions); i++)
        if (after(file, torch_functions[i].file) &&
            (!torch_functions[i].function || strcmp(function, torch_functions[i].function) == 0))
            return torch_functions[i].activity;
    return DOING_NOTHING_KNOWN;
}

static unsigned find_role(const struct python_frame *frame)
{
    char file[MAX_ORIGIN_TEXT];
    char function[64];
    if (frame->code == module_call)
        return DOING_MODULE_CALL;
    string_copy(frame->file, file, sizeof file);
    string_copy(frame->name, function, sizeof function);
    if (after(file, folders[FOLDER_TORCH]))
        return role_in_torch(after(file, folders[FOLDER_TORCH]), function);
    if (strstr(file, "/safetensors/") && after(function, "load"))
        return DOING_LOADING;
    if (after(file, folders[FOLDER_OVERSPILL]) || after(file, "<frozen") || after(file, "<shim>") ||
        after(file, "<eval_with_key>") || after(file, "<__array_function"))
        return DOING_NOTHING_KNOWN;
    /* Lightning and L-BFGS run the forward pass from inside the optimizer's step. */
    bool is_closure = strstr(function, "closure");
    if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/"))
        return is_closure ? ROLE_CLOSURE : ROLE_PACKAGE;
    if (after(file, folders[FOLDER_STANDARD]))
        return DOING_NOTHING_KNOWN;
    return is_closure ? ROLE_USERS_CLOSURE : ROLE_USER;
}

/* The names are part of the question, as another function may get a freed one's address. */
static uint32_t role_and_line(const struct python_frame *frame, uint64_t salt)
{
    uint64_t question =
        hash_mix(hash_mix((uintptr_t)frame->code, (uintptr_t)frame->file),
                 (uintptr_t)frame->name ^ (uint64_t)frame->instruction << 44 ^ salt);
    uint32_t answer;
    if (!memo_recall(&roles, question, &answer)) {
        answer = (uint32_t)min_u64((uint64_t)frame_line(frame), MAX_LINES) << ROLE_BITS |
                 find_role(frame);
        memo_keep(&roles, question, answer);
    }
    return answer;
}

struct stack stack_read(struct python_frame frame)
{
    struct stack stack = {0};
    bool in_closure = false;
    uint64_t salt = knowledge;
    for (int depth = 0; frame.address && depth < MAX_FRAMES; depth++, frame_go_to_caller(&frame)) {
        uint32_t answer = role_and_line(&frame, salt);
        unsigned role = answer & ((1 << ROLE_BITS) - 1);
        struct source_line here = {frame.file, frame.name, (int)(answer >> ROLE_BITS)};
        in_closure |= role == ROLE_CLOSURE || role == ROLE_USERS_CLOSURE;
        if (role >= ROLE_USER) {
            bool is_users = role == ROLE_USER || role == ROLE_USERS_CLOSURE;
            if (!stack.user.file && (is_users || !stack.inside.file))
                *(is_users ? &stack.user : &stack.inside) = here;
            stack.call_path =
                hash_mix(stack.call_path, (uintptr_t)frame.code + ((uint64_t)here.line << 44));
        } else if (role == DOING_MODULE_CALL) {
            stack.module = stack.module ? stack.module : frame_first_argument(&frame);
            stack.call_path = 0;
        }
        /* Recomputing in backward calls modules, and so do a data set's transforms. */
        bool prevails = role == DOING_BACKWARD || role == DOING_BATCHING;
        if (role < ROLE_USER && (prevails || (!stack.activity && !in_closure)))
            stack.activity = role;
    }
    return stack;
}
