/* kerntune's C API. It is generated from bindings/c, so edit that.
 *
 * - Text is UTF-8, and ends with a zero byte. A tensor or a buffer has the bytes that it states.
 * - A call that makes an object leaves it in its last argument, or null if it fails. Each `_free` takes null too.
 * - Text that an object gives lasts as long as the object.
 * - Threads may share any object that a call takes as `const`.
 */

#ifndef KERNTUNE_H
#define KERNTUNE_H

#include <stdbool.h>
#include <stddef.h>

// How a call ended. After any but `KERNTUNE_STATUS_OK`, `kerntune_last_error` says why.
typedef enum {
  KERNTUNE_STATUS_OK = 0,
  // A pointer is null, or text is not UTF-8.
  KERNTUNE_STATUS_ARGUMENT = 1,
  // The database is missing, can't be read, is another kind of file, or has a newer format.
  KERNTUNE_STATUS_DATABASE = 2,
  // The workload's line is wrong, or has no kernel.
  KERNTUNE_STATUS_WORKLOAD = 3,
  // The schedule is not in the workload's space, or the workload has no space.
  KERNTUNE_STATUS_SCHEDULE = 4,
  // A tensor or the scratch memory is missing, is not wanted, or has a wrong size, place or value.
  KERNTUNE_STATUS_TENSOR = 5,
  // There is no memory for the packed weights.
  KERNTUNE_STATUS_MEMORY = 6,
  // A bug in kerntune.
  KERNTUNE_STATUS_INTERNAL = 7,
} KerntuneStatus;

// How closely a schedule fits the workload that was looked up.
typedef enum {
  // It was tuned for this workload and target.
  KERNTUNE_MATCH_EXACT = 0,
  // It was tuned for a range that holds the shape.
  KERNTUNE_MATCH_RANGE = 1,
  // It follows the records of similar shapes, another CPU or fewer threads.
  KERNTUNE_MATCH_NEAREST = 2,
  // It is the rule's default.
  KERNTUNE_MATCH_DEFAULT = 3,
} KerntuneMatch;

// The records of a database, in memory.
typedef struct KerntuneDb KerntuneDb;

// One schedule of one workload, with a packed copy of its weights.
typedef struct KerntunePlan KerntunePlan;

// A schedule, and where it came from. It may outlive its database.
typedef struct KerntuneSchedule KerntuneSchedule;

// This CPU, with the `--threads`, `--cache` and `--tag` of `kerntune tune`. Where a call takes one,
// null stands for one thread, a warm cache and no tags.
typedef struct KerntuneTarget KerntuneTarget;

// A dense, row-major tensor to read. Its elements have the type that the workload gives it.
typedef struct {
  const void *data;
  size_t bytes;
} KerntuneTensor;

// A layer's constants. Leave at zero those that it doesn't have.
typedef struct {
  // `[kernel..., channels / groups, filters]`, or `[K, n]`. Of the workload's type if that is a float, or else `int8_t`.
  KerntuneTensor weights;
  // One for each output channel, or none. Of the output's type if that is a float, or else `int32_t`.
  KerntuneTensor bias;
  // A `float` for each output channel of a quantised layer. An `nn:` rule also takes one for all.
  KerntuneTensor scales;
  // Whether `weights` is `[filters, channels / groups, kernel...]` or `[n, K]`, as in ONNX and PyTorch.
  bool onnx_order;
  // The `int8_t` that stands for zero among a quantised `nn:` rule's weights, like the scales, or none.
  KerntuneTensor zero_points;
} KerntuneWeights;

// Memory to write.
typedef struct {
  void *data;
  size_t bytes;
} KerntuneBuffer;

// One part of a kernel's work.
typedef void (*KerntuneWork)(void *job, size_t part);

// Your own threads, such as OpenMP's or a runtime's pool.
typedef struct {
  // Calls `work(job, part)` for each `part` below `parts`, side by side, and returns when all are
  // done. No part waits for another, so any number of threads will do. It must not throw.
  void (*run)(void *context, size_t parts, KerntuneWork work, void *job);
  // Passed to `run`.
  void *context;
} KerntuneThreads;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *kerntune_version(void);

// Reads the database at `path`, which must exist, and writes nothing. A null path gives an empty database.
KerntuneStatus kerntune_db_open(const char *path, KerntuneDb **db);

// Why a line of the file was left out, for each `index` from 0. It is null past the last such line.
const char *kerntune_db_warning(const KerntuneDb *db, size_t index);

// Gives the schedule that `kerntune lookup` gives for a workload's line, of a built-in rule or of your own.
KerntuneStatus kerntune_db_lookup(const KerntuneDb *db,
                                  const char *workload,
                                  const KerntuneTarget *target,
                                  KerntuneSchedule **schedule);

void kerntune_db_free(KerntuneDb *db);

// Why this thread's latest failed call failed. It lasts until the thread's next failure.
const char *kerntune_last_error(void);

// Plans a built-in rule's line. A null `schedule` is the default, and knobs that are left out take
// the default's values. `weights` is null if there are none, and may be freed after the call.
KerntuneStatus kerntune_plan_new(const char *workload,
                                 const char *schedule,
                                 const KerntuneTarget *target,
                                 const KerntuneWeights *weights,
                                 KerntunePlan **plan);

// The size of input `index`, or 0 past the last. The inputs are the input itself, then the weights
// under `constant=false`, then the residual if there is one.
size_t kerntune_plan_input_bytes(const KerntunePlan *plan, size_t index);

// The size of the output.
size_t kerntune_plan_output_bytes(const KerntunePlan *plan);

// The scratch memory that a run needs, at any alignment and with any contents.
size_t kerntune_plan_scratch_bytes(const KerntunePlan *plan);

// Computes `output`. Neither it nor `scratch` may overlap anything else. Where `threads` is null,
// a schedule with several threads runs on a pool of the library's own.
KerntuneStatus kerntune_plan_run(const KerntunePlan *plan,
                                 const KerntuneTensor *inputs,
                                 size_t input_count,
                                 KerntuneBuffer output,
                                 KerntuneBuffer scratch,
                                 const KerntuneThreads *threads);

void kerntune_plan_free(KerntunePlan *plan);

// Its `knob=value` words, which `kerntune_plan_new` takes.
const char *kerntune_schedule_text(const KerntuneSchedule *schedule);

// One knob's value, or null if it has no such knob.
const char *kerntune_schedule_get(const KerntuneSchedule *schedule, const char *knob);

// How closely it fits.
KerntuneMatch kerntune_schedule_match(const KerntuneSchedule *schedule);

// Why nothing tuned for the workload was used, or null for an exact or a range match.
const char *kerntune_schedule_reason(const KerntuneSchedule *schedule);

void kerntune_schedule_free(KerntuneSchedule *schedule);

// Makes a target whose schedules may use up to `threads` threads.
KerntuneStatus kerntune_target_new(size_t threads, bool cold_cache, KerntuneTarget **target);

// Adds `--tag name=value`. No other thread may use the target meanwhile.
KerntuneStatus kerntune_target_set_tag(KerntuneTarget *target, const char *name, const char *value);

// Asks for the records of `--minimize metric` or `--maximize metric`. No other thread may use the target meanwhile.
KerntuneStatus kerntune_target_set_objective(KerntuneTarget *target, const char *metric, bool maximize);

void kerntune_target_free(KerntuneTarget *target);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KERNTUNE_H */
