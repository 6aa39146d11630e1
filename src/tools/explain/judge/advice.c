#include "tools/explain/judge/advice.h"

#include "base/sys.h"
#include "setup/text/size.h"

#include <string.h>

#define IS(cause) (1U << CAUSE_##cause)
#define IN(phase) (1U << STAGE_##phase)
#define TOO_BIG (IS(DEVICE_FULL) | IS(OVERSIZED_REQUEST))
#define ON_DEVICE (TOO_BIG | IS(FRAGMENTATION) | IS(OTHER_PROCESS))
#define TRAINING (IN(UNKNOWN) | IN(FORWARD) | IN(BACKWARD))

struct remedy {
    unsigned causes;
    unsigned phases;  /* zero for any */
    const char *text; /* NULL for `overspill run` */
    const char *framework;
    const char *in_trace, *in_log; /* patterns */
    bool linux_only;
    const char *topic; /* only the first remedy that applies is given for each */
};

// clang-format off
static const struct remedy remedies[] = {
    /* What removes the cause at no cost. */
    {IS(OTHER_PROCESS),
     .text = "See who holds the GPU with nvidia-smi, and stop them (an old run or a notebook, "
     "often), or choose another GPU with CUDA_VISIBLE_DEVICES."},
    {IS(FRAGMENTATION), .framework = "pytorch", .in_log = "HIP out of", .topic = "allocator",
     .text = "Set PYTORCH_HIP_ALLOC_CONF=max_split_size_mb:128."},
    {IS(FRAGMENTATION), .framework = "pytorch", .in_log = "but\\s+unallocated", .linux_only = true,
     .topic = "allocator",
     .text = "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    {IS(FRAGMENTATION), .framework = "pytorch", .topic = "allocator",
     .text = "Set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128 (PyTorch 1.10 or later); from 2.1, "
     "on Linux, expandable_segments:True does better."},
    {IS(FRAGMENTATION), .framework = "tensorflow",
     .text = "Set TF_GPU_ALLOCATOR=cuda_malloc_async (TensorFlow 2.5 or later)."},
    {ON_DEVICE, .framework = "pytorch", .in_trace = "B allowed;",
     .text = "The job caps itself: raise or remove torch.cuda.set_per_process_memory_fraction."},
    {TOO_BIG, .in_log = "volatile was removed", .topic = "gradients",
     .text = "volatile=True no longer does anything: put evaluation under 'with "
     "torch.no_grad():'."},
    {TOO_BIG, .in_trace = "nested_concat|pad_and_concatenate", .topic = "batch",
     .text = "The Trainer gathers all logits on the GPU: set eval_accumulation_steps=1, and reduce "
     "them in preprocess_logits_for_metrics."},
    {TOO_BIG, .in_trace = "max_iou_assigner|iou2d_calculator",
     .text = "Set gpu_assign_thr (try 100) in the MaxIoUAssigner, so that images with many boxes "
     "are assigned on the CPU."},
    {IS(SHARED_MEMORY),
     .text = "Enlarge /dev/shm, which is 64 MiB in a default container: 'docker run --shm-size=8g' "
     "or '--ipc=host'; in Kubernetes, mount an emptyDir with 'medium: Memory' there."},
    {IS(VERSION_MISMATCH), .linux_only = true,
     .text = "Run 'overspill doctor' to compare the driver, the GPU and the libraries that load."},
    {IS(NOT_MEMORY),
     .text = "Deal with this error first; more memory will not help."},

    {ON_DEVICE | IS(HOST_RAM), .text = NULL},

    /* Each tool's own settings. */
    {TOO_BIG, .phases = IN(VALIDATION), .in_log = "\\bmmseg\\b", .topic = "batch",
     .text = "Use sliding inference: test_cfg=dict(mode='slide', crop_size=(512, 512), "
     "stride=(341, 341))."},
    {TOO_BIG, .phases = IN(VALIDATION), .in_trace = "transformers[/\\\\]trainer", .topic = "batch",
     .text = "Lower per_device_eval_batch_size, and set eval_accumulation_steps."},
    {TOO_BIG, .phases = IN(VALIDATION), .framework = "pytorch", .topic = "gradients",
     .text = "Check that validation runs under 'with torch.no_grad():'; model.eval() alone keeps "
     "every activation."},
    {TOO_BIG, .phases = IN(VALIDATION), .framework = "caffe", .topic = "batch",
     .text = "Lower the TEST phase's batch_size, and raise test_iter by the same factor."},
    {TOO_BIG, .phases = IN(VALIDATION), .topic = "batch",
     .text = "Validate in smaller batches, and large images in sliding windows."},
    {TOO_BIG, .phases = IN(OPTIMIZER), .framework = "pytorch",
     .in_trace = "_multi_tensor_|_foreach_",
     .text = "Pass foreach=False to the optimizer; the default makes temporaries as large as the "
     "model."},
    {TOO_BIG, .phases = IN(OPTIMIZER), .topic = "batch",
     .text = "The optimizer's state grows with the model, not the batch: shard it (FSDP, ZeRO), "
     "use an 8-bit optimizer, or train fewer parameters (LoRA)."},
    {ON_DEVICE, .in_trace = "torch[/\\\\]serialization", .topic = "batch",
     .text = "Pass map_location='cpu' to torch.load, which otherwise loads onto the GPU that saved "
     "it."},
    {TOO_BIG, .in_trace = "KV\\s+cache|cache\\s+blocks", .topic = "batch",
     .text = "Load a quantised model, or spread it with tensor_parallel_size."},
    {TOO_BIG, .in_log = "\\bvllm[/\\\\]", .topic = "batch",
     .text = "Lower vLLM's max_model_len or max_num_seqs."},
    {TOO_BIG, .phases = IN(SETUP), .framework = "pytorch", .topic = "batch",
     .text = "This happened before the first step, so a smaller batch will not help: load the "
     "weights in 16 bits or quantised, or spread them over several GPUs."},
    {TOO_BIG, .in_log = "detectron2|maskrcnn_benchmark", .topic = "batch",
     .text = "Halve SOLVER.IMS_PER_BATCH and SOLVER.BASE_LR, and double SOLVER.MAX_ITER and "
     "SOLVER.STEPS."},
    {TOO_BIG, .framework = "caffe2", .topic = "batch",
     .text = "In Detectron, halve TRAIN.IMS_PER_BATCH and SOLVER.BASE_LR, and double "
     "SOLVER.MAX_ITER and SOLVER.STEPS; at one image, lower TRAIN.SCALES and TRAIN.MAX_SIZE."},
    {TOO_BIG, .in_log = "mrcnn|IMAGES_PER_GPU", .topic = "batch",
     .text = "Lower IMAGES_PER_GPU, then TRAIN_ROIS_PER_IMAGE and IMAGE_MAX_DIM."},
    {TOO_BIG, .in_log = "\\bmm(?:det|seg|engine|cv)\\b", .topic = "batch",
     .text = "Lower train_dataloader.batch_size (data.samples_per_gpu in old releases) with the "
     "learning rate, or set with_cp=True in the backbone for gradient checkpointing."},
    {TOO_BIG, .phases = TRAINING, .in_trace = "transformers[/\\\\]trainer", .topic = "batch",
     .text = "Halve per_device_train_batch_size and double gradient_accumulation_steps, or set "
     "gradient_checkpointing=True."},
    {TOO_BIG, .in_trace = "transformers[/\\\\]generation", .topic = "batch",
     .text = "Generate for fewer or shorter prompts at once, and lower num_beams or "
     "max_new_tokens."},
    {TOO_BIG, .in_trace = "diffusers[/\\\\]pipelines", .topic = "batch",
     .text = "Call the pipeline's enable_model_cpu_offload() and vae.enable_tiling(), or lower the "
     "resolution."},
    {TOO_BIG, .in_log = "(?i)ultralytics|yolov5", .framework = "pytorch", .topic = "batch",
     .text = "Lower batch or imgsz; a batch of -1 picks one that fits."},
    {TOO_BIG, .phases = TRAINING, .in_trace = "lightning[/\\\\]", .topic = "batch",
     .text = "Halve the batch and double the Trainer's accumulate_grad_batches."},
    {TOO_BIG, .framework = "caffe", .topic = "batch",
     .text = "Lower batch_size in the data layer, and raise the solver's iter_size by the same "
     "factor."},
    {TOO_BIG, .framework = "darknet", .topic = "batch",
     .text = "Raise subdivisions in the .cfg file, up to batch; then lower width and height, and "
     "set random=0."},
    {TOO_BIG, .framework = "onnxruntime", .topic = "batch",
     .text = "Run smaller inputs; in the CUDA provider's options, set arena_extend_strategy to "
     "kSameAsRequested and check gpu_mem_limit."},
    {TOO_BIG, .in_log = "\\bchainer[/\\\\]", .topic = "batch",
     .text = "Lower the iterator's batch_size."},
    {TOO_BIG, .framework = "cupy", .topic = "batch",
     .text = "Work through the array in slices, and delete arrays that are no longer needed."},
    {IS(OVERSIZED_REQUEST), .framework = "jax", .topic = "batch",
     .text = "Split the mapped axis: jax.lax.map with batch_size in place of one vmap, or a "
     "smaller batch."},
    {IS(OVERSIZED_REQUEST), .framework = "pytorch", .in_trace = "(?i)attention|attn",
     .text = "Attention scores grow with the square of the length: use "
     "torch.nn.functional.scaled_dot_product_attention, which need not store them."},
    {IS(OVERSIZED_REQUEST), .topic = "batch",
     .text = "Shrink that one tensor: lower the batch, the image size or the sequence length, or "
     "compute it in slices."},
    {TOO_BIG | IS(FRAGMENTATION), .topic = "batch",
     .text = "Halve the batch, and accumulate gradients over two steps to train as before."},
    {IS(DEVICE_FULL), .phases = TRAINING, .framework = "pytorch",
     .text = "Use gradient checkpointing (torch.utils.checkpoint) or mixed precision "
     "(torch.autocast)."},
    {TOO_BIG, .framework = "jax",
     .text = "JAX takes 75% of the GPU; XLA_CLIENT_MEM_FRACTION=.95 gives it more "
     "(XLA_PYTHON_CLIENT_MEM_FRACTION in older releases)."},
    {IS(OTHER_PROCESS), .framework = "tensorflow",
     .text = "TensorFlow takes nearly all of a GPU; to share one, set "
     "TF_FORCE_GPU_ALLOW_GROWTH=true for every job on it, and remove any memory fraction."},
    {IS(OTHER_PROCESS), .framework = "jax",
     .text = "To share a GPU, set XLA_PYTHON_CLIENT_PREALLOCATE=false for every JAX job on it."},
    {IS(OTHER_PROCESS), .framework = "pytorch", .in_log = "\\[rank|distributed|tensorflow",
     .text = "The holder may be this job: ranks that all use GPU 0, or a TensorFlow that it "
     "imports."},
    {IS(SHARED_MEMORY), .framework = "nccl", .text = "Or set NCCL_SHM_DISABLE=1, which may be "
     "slower."},
    {IS(SHARED_MEMORY), .framework = "pytorch",
     .text = "Or lower the DataLoader's num_workers and prefetch_factor; num_workers=0 needs no "
     "shared memory."},
    {IS(HOST_RAM), .in_trace = "(?i)dataloader",
     .text = "Lower the DataLoader's num_workers: each worker ends up with its own copy of the "
     "dataset's Python objects, and those are too small to be spilled."},
    {IS(HOST_RAM), .framework = "slurm", .topic = "ram",
     .text = "Ask for more with --mem or --mem-per-cpu; 'sacct -o JobID,ReqMem,MaxRSS' shows what "
     "was used."},
    {IS(HOST_RAM), .framework = "kubernetes", .topic = "ram",
     .text = "Raise the container's resources.limits.memory and resources.requests.memory."},
    {IS(HOST_RAM), .in_log = "Memory cgroup|CONSTRAINT_MEMCG", .topic = "ram",
     .text = "A cgroup's limit was reached, not the machine's: raise it ('docker run --memory', "
     "MemoryMax)."},
    {IS(HOST_RAM), .topic = "ram",
     .text = "Load the data in parts or map it from disk, lower the batch, or give the job more "
     "RAM."},
};
// clang-format on

static bool applies(const struct remedy *remedy, const struct excerpt *excerpt,
                    const struct context *context, const struct verdict *verdict)
{
    return remedy->causes >> verdict->cause & 1 && (remedy->text || verdict->can_spill) &&
           (!remedy->phases || remedy->phases >> context->phase & 1) &&
           (!remedy->framework || context_is_of(context, remedy->framework)) &&
           (!remedy->linux_only || context->is_linux) &&
           (!remedy->in_trace || contains(excerpt_trace(excerpt), remedy->in_trace)) &&
           (!remedy->in_log || contains(excerpt_all(excerpt), remedy->in_log));
}

static void suggest_run(struct text *text, const struct context *context,
                        const struct verdict *verdict)
{
    bool is_host = verdict->cause == CAUSE_HOST_RAM;
    /* These two overflow only when asked to; 75% is the default for the others. */
    bool must_ask =
        !is_host && (context_is_of(context, "tensorflow") || context_is_of(context, "jax"));
    text_add(text, "Run it as before, but spilling %s",
             is_host ? "RAM to disk" : "GPU memory to RAM");
    if (verdict->demand >= GIB)
        text_add(text, " (which needs room for %s or more)", SIZE_TEXT(verdict->demand));
    text_add(text, ": overspill run %s-- %s", must_ask ? "--overflow 75% " : "",
             context->command.chars);
}

static bool was_covered(const char *topic, const char *const *topics, size_t count)
{
    for (size_t i = 0; topic && i < count; i++)
        if (topics[i] && strcmp(topics[i], topic) == 0)
            return true;
    return false;
}

struct advice advice_for(const struct failure *failure, const struct context *context,
                         const struct verdict *verdict)
{
    struct advice advice = {0};
    const char *topics[MAX_REMEDIES] = {0};
    if (*verdict->fix.chars)
        advice.items[advice.count++] = verdict->fix;
    for (const struct remedy *remedy = remedies;
         remedy < remedies + COUNT_OF(remedies) && advice.count < MAX_REMEDIES; remedy++) {
        if (was_covered(remedy->topic, topics, advice.count) ||
            !applies(remedy, &failure->excerpt, context, verdict))
            continue;
        topics[advice.count] = remedy->topic;
        struct text *item = &advice.items[advice.count++];
        if (remedy->text)
            text_add(item, "%s", remedy->text);
        else
            suggest_run(item, context, verdict);
    }
    if (verdict->missing)
        text_add(&advice.items[advice.count++], "%s", verdict->missing);
    return advice;
}
