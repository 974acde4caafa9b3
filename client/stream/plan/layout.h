/* How a sealed pipeline is cut into tasks. The stages are the same at any parallelism. At 1 a
 * single task has all of them; above that each stage has that many tasks, or one if it is solitary.
 */
#pragma once

#include "client/stream/plan/plan.h"

#define ALL_STAGES UINT32_MAX

struct share {
    uint32_t task;
    uint32_t stage;
    uint32_t index; /* Among the `width` tasks of its stage. */
    uint32_t width;
    uint32_t first_group; /* It owns the key groups [first_group, end_group). */
    uint32_t end_group;
};

/* LEAT_INVALID unless it is from 1 to the number of key groups. */
MUST_USE leat_status layout_check(const leat_pipeline *pipeline, int64_t parallelism,
                                  leat_error *err);
uint32_t layout_task_count(const leat_pipeline *pipeline, uint32_t parallelism);
/* Tasks are numbered stage by stage. */
struct share layout_share(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t task);
/* That of the first task of a stage. */
struct share layout_stage(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t stage);

static inline uint32_t layout_owner(uint32_t group, uint32_t key_groups, uint32_t width)
{
    return group * width / key_groups;
}

static inline bool share_has(const struct share *share, const struct vertex *vertex)
{
    return share->stage == ALL_STAGES || share->stage == vertex->stage;
}

/* NULL if there is none. */
struct vertex *plan_find(const leat_pipeline *pipeline, const char *name);
/* Whether the same events always give the same output. If not, every epoch needs a snapshot. With a
 * share, of that task alone. */
bool plan_is_repeatable(const leat_pipeline *pipeline, const struct share *share);
/* Whether it reads or writes any topic. */
bool plan_needs_broker(const leat_pipeline *pipeline);

/* Appends the operators' names, versions and signatures, and the edges, to be kept with the state.
 * Pipelines that give the same bytes have the same tasks and shuffles. */
void plan_outline(const leat_pipeline *pipeline, struct buffer *out);
/* Whether state that was stored under `outline` fits the pipeline. If not, LEAT_INVALID names the
 * operator and the way on. With `may_drop`, the state of an operator that is gone is no obstacle.
 */
MUST_USE leat_status plan_check_outline(const leat_pipeline *pipeline, leat_bytes outline,
                                        bool may_drop, leat_error *err);
/* LEAT_INVALID if some state that was stored under `outline` has a newer version than its operator.
 */
MUST_USE leat_status plan_check_versions(const leat_pipeline *pipeline, leat_bytes outline,
                                         leat_error *err);
/* Whether some state that was stored under `outline` has an older version than its operator. */
bool plan_upgrades(const leat_pipeline *pipeline, leat_bytes outline);
