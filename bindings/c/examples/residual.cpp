// Runs a linear layer with a residual on two threads of its own: residual [DATABASE]
#include <iostream>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "kerntune.h"

void check(KerntuneStatus status) {
    if (status != KERNTUNE_STATUS_OK) throw std::runtime_error(kerntune_last_error());
}

// Calls a function that makes an object, and owns that.
template <class T, class Make, class... Args> auto own(void (*release)(T *), Make make, Args... args) {
    T *object;
    check(make(args..., &object));
    return std::unique_ptr<T, void (*)(T *)>(object, release);
}

KerntuneTensor tensor(const std::vector<float> &values) { return {values.data(), values.size() * sizeof(float)}; }

// A real program would use its pool here.
void side_by_side(void *, size_t parts, KerntuneWork work, void *job) noexcept {
    std::vector<std::thread> threads;
    for (size_t part = 0; part < parts; part++) threads.emplace_back(work, job, part);
    for (auto &thread : threads) thread.join();
}

int main(int argc, char **argv) try {
    const char *layer = "nn:matmul shape=64x128 n=256 residual=after";
    std::vector<float> input(64 * 128, 1), weights(256 * 128, 0.25f), residual(64 * 256, 10), output(64 * 256);

    auto target = own(kerntune_target_free, kerntune_target_new, 2, false);
    auto db = own(kerntune_db_free, kerntune_db_open, argc > 1 ? argv[1] : nullptr);
    auto schedule = own(kerntune_schedule_free, kerntune_db_lookup, db.get(), layer, target.get());
    KerntuneWeights constants{tensor(weights), {}, {}, true, {}};
    auto plan = own(kerntune_plan_free, kerntune_plan_new, layer, kerntune_schedule_text(schedule.get()), target.get(), &constants);

    std::vector<char> scratch(kerntune_plan_scratch_bytes(plan.get()));
    KerntuneTensor inputs[] = {tensor(input), tensor(residual)};
    KerntuneThreads threads{side_by_side, nullptr};
    check(kerntune_plan_run(plan.get(), inputs, 2, {output.data(), output.size() * sizeof(float)},
                            {scratch.data(), scratch.size()}, &threads));
    std::cout << "from " << output.front() << " to " << output.back() << '\n';
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
