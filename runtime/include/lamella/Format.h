/* What a compiled library exports, in version 1 of the format. */
#ifndef LAMELLA_FORMAT
#define LAMELLA_FORMAT 1

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Runs tasks [begin, end) of one step. Calls that overlap in time must differ in `worker`, which must be
   below the number of workers that the workspace has room for. */
typedef void (*lamella_tasks)(const void *closure, int64_t begin, int64_t end, int64_t worker);

/* Runs each of `tasks` tasks once, in any grouping, and returns when all are done. */
typedef void (*lamella_parallel_for)(void *context, int64_t tasks, lamella_tasks body, const void *closure);

/* A dimension that takes its size at each call. */
struct lamella_dimension {
  const char *name;
  int64_t typical;
};

/* An input or an output. Its shapes and bytes are those at the typical sizes. */
struct lamella_port {
  const char *name;
  const char *dtype;  /* "f32", "u8", ... */
  const char *layout; /* "nhwc", "nChw16c", ..., or "" for row-major */
  int64_t rank;
  const int64_t *shape; /* logical and channels-first */
  int64_t stored_rank;
  const int64_t *stored_shape; /* of the caller's array */
  int64_t bytes;
  int64_t overwrites; /* the input whose buffer an output is written into, or -1 */
  /* The two shapes as formulas, such as "N" and "2 * H", or NULL if they are the same at all sizes. */
  const char *const *extents;
  const char *const *stored_extents;
};

/* A port's array, at some sizes. */
struct lamella_array {
  int64_t shape[8], stored_shape[9], bytes;
};

struct lamella_needs {
  int64_t shared_bytes; /* in place of the description's */
  char message[1024];   /* room for a refusal */
};

struct lamella_description {
  int64_t format;       /* first in every version */
  const char *cpu;      /* what the code is tuned for */
  const char *features; /* what it needs, such as "+sse3,+ssse3,+sse4.1" */
  int64_t input_count, output_count;
  const struct lamella_port *ports; /* the inputs, then the outputs */
  int64_t weight_bytes, shared_bytes, worker_bytes;
  int64_t useful_workers; /* any more would idle */
  int64_t dimension_count;
  const struct lamella_dimension *dimensions;

  /* Returns NULL if this CPU can run the model, or else the reason. */
  const char *(*check)(void);
  /* NULL if there is no dimension. Returns NULL, or the reason why the model cannot take `sizes`, which has
     one for each dimension. `arrays` has one for each port, or is NULL. */
  const char *(*measure)(const int64_t *sizes, struct lamella_array *arrays, struct lamella_needs *needs);
  /* Returns NULL, or the reason why nothing ran. `buffers` has one for each port. `parallel_for` may be NULL,
     and otherwise gets `context`. Nothing needs aligning, and the workspace may hold anything. Calls may
     overlap if each has its own workspace. */
  const char *(*run)(const int64_t *sizes, void *const *buffers, void *workspace,
                     lamella_parallel_for parallel_for, void *context);
};

/* For a model with no dimension. Any other needs `needs.shared_bytes + workers * worker_bytes`. */
static inline size_t lamella_workspace_bytes(const struct lamella_description *model, int64_t workers) {
  return (size_t)(model->shared_bytes + workers * model->worker_bytes);
}

#ifdef __cplusplus
}
#endif

#endif
