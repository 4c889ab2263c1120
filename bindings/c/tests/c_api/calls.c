// Every call of the API, with good and with bad arguments. It runs beside the files that main.rs writes.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An exported header can stand beside the library's.
#include "kerntune.h"
#include "schedules.h"

#define OK(call) expect(__LINE__, call, KERNTUNE_STATUS_OK, "")
#define FAILS(status, cause, call) expect(__LINE__, call, KERNTUNE_STATUS_##status, cause)
#define IN(array) ((KerntuneTensor){array, sizeof array})
#define OUT(array) ((KerntuneBuffer){array, sizeof array})

static char scratch[1 << 20];

static void expect(int line, KerntuneStatus status, KerntuneStatus expected, const char *cause) {
    if (status == expected && strstr(kerntune_last_error(), cause)) return;
    fprintf(stderr, "line %d: status %d, %s\n", line, status, kerntune_last_error());
    exit(1);
}

static void databases(void) {
    KerntuneDb *db = (KerntuneDb *)scratch;
    FAILS(DATABASE, "no database at typo.ron", kerntune_db_open("typo.ron", &db));
    assert(!db);
    FAILS(DATABASE, "not a kerntune database", kerntune_db_open("schedules.h", &db));
    FAILS(DATABASE, "format 999", kerntune_db_open("newer.ron", &db));
    FAILS(ARGUMENT, "is null", kerntune_db_open("tuned.ron", NULL));
    OK(kerntune_db_open("tuned.ron", &db));
    assert(strstr(kerntune_db_warning(db, 0), "line 3") && !kerntune_db_warning(db, 1));

    KerntuneTarget *target;
    KerntuneSchedule *tuned, *missed;
    OK(kerntune_target_new(2, true, &target));
    OK(kerntune_target_set_tag(target, "cc", "gcc"));
    OK(kerntune_target_set_objective(target, "gflops", true));
    OK(kerntune_db_lookup(db, "Copy N=8", target, &tuned));
    FAILS(SCHEDULE, "has no schedule", kerntune_db_lookup(db, "paste n=8", target, &missed));
    FAILS(WORKLOAD, "`kernel`", kerntune_db_lookup(db, "pool_max shape=1x4x4x1 kernl=2", NULL, &missed));
    FAILS(ARGUMENT, "not UTF-8", kerntune_db_lookup(db, "caf\xe9", NULL, &missed));
    FAILS(ARGUMENT, "database is null", kerntune_db_lookup(NULL, "copy n=8", NULL, &missed));
    OK(kerntune_db_lookup(db, "reduce_sum shape=8", NULL, &missed));
    kerntune_db_free(db);

    assert(kerntune_schedule_match(tuned) == KERNTUNE_MATCH_EXACT && !kerntune_schedule_reason(tuned));
    assert(!strcmp(kerntune_schedule_get(tuned, "tile"), "4") && !kerntune_schedule_get(tuned, "unroll"));
    assert(kerntune_schedule_match(missed) == KERNTUNE_MATCH_DEFAULT);
    assert(!strcmp(kerntune_schedule_reason(missed), "never tuned"));
    kerntune_schedule_free(tuned);
    kerntune_schedule_free(missed);
    kerntune_target_free(target);
    kerntune_db_free(NULL);
}

static void quantised(void) {
    const char *layer = "depthwise_conv dtype=i8 shape=1x2x2 kernel=2";
    int8_t x[] = {1, 2, 3, 4}, w[] = {10, -1, 20, -2}, y[2];
    int32_t bias[] = {2, 4};
    float scales[] = {0.5f, 2};
    KerntuneWeights weights = {.weights = IN(w), .bias = IN(bias)};
    KerntunePlan *plan;
    FAILS(TENSOR, "needs scales", kerntune_plan_new(layer, NULL, NULL, &weights, &plan));
    FAILS(TENSOR, "takes no weights", kerntune_plan_new("reduce_sum shape=8", NULL, NULL, &weights, &plan));
    weights.scales = IN(scales);
    FAILS(SCHEDULE, "nonsense", kerntune_plan_new(layer, "nonsense=1", NULL, &weights, &plan));
    FAILS(WORKLOAD, "range", kerntune_plan_new("reduce_sum shape=4..8", NULL, NULL, NULL, &plan));
    OK(kerntune_plan_new(layer, NULL, NULL, &weights, &plan));
    OK(kerntune_plan_run(plan, &IN(x), 1, OUT(y), OUT(scratch), NULL));
    assert(y[0] == (10 + 60 + 2) / 2 && y[1] == (-2 - 8 + 4) * 2);
    kerntune_plan_free(plan);
}

static void three_inputs(void) {
    float x[] = {1, 2}, w[] = {1, 2, 3, 40, 50, 60}, r[] = {100, 200, 300}, y[3];
    KerntuneTensor inputs[] = {IN(x), IN(w), IN(r), IN(r)};
    KerntunePlan *plan;
    OK(kerntune_plan_new("nn:matmul shape=1x2 n=3 constant=false residual=before", NULL, NULL, NULL, &plan));
    assert(kerntune_plan_input_bytes(plan, 1) == sizeof w && kerntune_plan_input_bytes(plan, 3) == 0);
    assert(kerntune_plan_output_bytes(plan) == sizeof y);
    OK(kerntune_plan_run(plan, inputs, 3, OUT(y), OUT(scratch), NULL));
    assert(y[0] == 181 && y[1] == 302 && y[2] == 423);

    FAILS(TENSOR, "needs residual", kerntune_plan_run(plan, inputs, 2, OUT(y), OUT(scratch), NULL));
    FAILS(TENSOR, "further input", kerntune_plan_run(plan, inputs, 4, OUT(y), OUT(scratch), NULL));
    FAILS(TENSOR, "overlaps the residual", kerntune_plan_run(plan, inputs, 3, OUT(r), OUT(scratch), NULL));
    FAILS(TENSOR, "overlaps the output", kerntune_plan_run(plan, inputs, 3, OUT(y), OUT(y), NULL));
    FAILS(TENSOR, "3 elements of f32", kerntune_plan_run(plan, inputs, 3, (KerntuneBuffer){y, 8}, OUT(scratch), NULL));
    FAILS(TENSOR, "multiples of 4", kerntune_plan_run(plan, inputs, 3, (KerntuneBuffer){y, 3}, OUT(scratch), NULL));
    FAILS(TENSOR, "can't have", kerntune_plan_run(plan, inputs, 3, (KerntuneBuffer){y, SIZE_MAX}, OUT(scratch), NULL));
    FAILS(ARGUMENT, "output is null", kerntune_plan_run(plan, inputs, 3, (KerntuneBuffer){NULL, 12}, OUT(scratch), NULL));
    FAILS(ARGUMENT, "inputs is null", kerntune_plan_run(plan, NULL, 3, OUT(y), OUT(scratch), NULL));
    FAILS(ARGUMENT, "plan is null", kerntune_plan_run(NULL, inputs, 3, OUT(y), OUT(scratch), NULL));
    kerntune_plan_free(plan);
}

static void backwards(void *count, size_t parts, KerntuneWork work, void *job) {
    for (; parts > 0; ++*(int *)count) work(job, --parts);
}

static void lent_threads(void) {
    static float x[256 * 256], y[256];
    for (int i = 0; i < 256 * 256; i++) x[i] = (float)(i / 256);
    int parts = 0;
    KerntuneThreads threads = {backwards, &parts};
    KerntuneTarget *target;
    KerntunePlan *plan;
    OK(kerntune_target_new(2, false, &target));
    OK(kerntune_plan_new("reduce_sum shape=256x256 axes=1", "threads=2 split=kept", target, NULL, &plan));
    for (int lent = 0; lent < 2; lent++) {
        memset(y, 0, sizeof y);
        OK(kerntune_plan_run(plan, &IN(x), 1, OUT(y), OUT(scratch), lent ? &threads : NULL));
        assert(y[1] == 256 && y[255] == 255 * 256 && parts == 2 * lent);
    }
    kerntune_plan_free(plan);
    kerntune_target_free(target);
}

int main(void) {
    databases();
    quantised();
    three_inputs();
    lent_threads();
    puts(kerntune_version());
    return 0;
}
