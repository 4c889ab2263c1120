// Runs one convolution with its tuned schedule: layer [DATABASE]
#include <stdio.h>
#include <stdlib.h>

#include "kerntune.h"

static void check(KerntuneStatus status) {
    if (status == KERNTUNE_STATUS_OK) return;
    fprintf(stderr, "error: %s\n", kerntune_last_error());
    exit(1);
}

int main(int argc, char **argv) {
    const char *layer = "nn:conv shape=1x8x8x16 filters=32 kernel=3 pad=1 activation=relu";
    static float input[8 * 8 * 16], weights[3 * 3 * 16 * 32], bias[32], output[8 * 8 * 32];
    for (int i = 0; i < 8 * 8 * 16; i++) input[i] = 1;
    for (int i = 0; i < 3 * 3 * 16 * 32; i++) weights[i] = 0.5f;
    for (int i = 0; i < 32; i++) bias[i] = (float)i;

    KerntuneDb *db;
    KerntuneSchedule *schedule;
    check(kerntune_db_open(argc > 1 ? argv[1] : NULL, &db));
    check(kerntune_db_lookup(db, layer, NULL, &schedule));
    const char *reason = kerntune_schedule_reason(schedule);
    printf("%s: %s\n", reason ? reason : "tuned", kerntune_schedule_text(schedule));

    KerntunePlan *plan;
    KerntuneWeights constants = {.weights = {weights, sizeof weights}, .bias = {bias, sizeof bias}};
    check(kerntune_plan_new(layer, kerntune_schedule_text(schedule), NULL, &constants, &plan));

    KerntuneTensor x = {input, sizeof input};
    KerntuneBuffer y = {output, sizeof output};
    KerntuneBuffer scratch = {malloc(kerntune_plan_scratch_bytes(plan)), kerntune_plan_scratch_bytes(plan)};
    check(kerntune_plan_run(plan, &x, 1, y, scratch, NULL));
    printf("a corner: %.1f, %.1f\n", output[0], output[31]);

    free(scratch.data);
    kerntune_plan_free(plan);
    kerntune_schedule_free(schedule);
    kerntune_db_free(db);
    return 0;
}
