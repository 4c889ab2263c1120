//! The kernels on whatever adapter there is. Mesa's software device will do.

mod library;
mod numbers;
mod reference;

use kerntune_gpu::internal::Fixture;
use kerntune_gpu::{Plan, Weights, wgpu};
use kerntune_space::{Schedule, Workload};

/// A device, and the queue that it can't work without.
struct Card {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Card {
    /// The tuner's device.
    fn new() -> Self {
        let (device, queue) = kerntune_gpu::open().unwrap();
        Self { device, queue }
    }

    /// A device of the caller's own, with no subgroups.
    fn with_limits(required_limits: wgpu::Limits) -> Self {
        let adapter =
            pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()));
        let descriptor = wgpu::DeviceDescriptor {
            required_limits,
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.unwrap().request_device(&descriptor)).unwrap();
        Self { device, queue }
    }

    /// The default, and so many more.
    fn schedules(&self, workload: &Workload, more: usize, seed: u64) -> Vec<Schedule> {
        let space = workload.space(&kerntune_gpu::target(&self.device)).unwrap();
        [
            vec![space.default_schedule().clone()],
            space.sample(more, seed),
        ]
        .concat()
    }

    /// The output under each of the default and a few other schedules, each of which runs twice
    /// with the same result.
    fn outputs<T: bytemuck::Pod>(&self, line: &str, input: &[T]) -> Vec<Vec<T>> {
        self.weighted_outputs(line, input, Weights::none())
    }

    fn weighted_outputs<T: bytemuck::Pod>(
        &self,
        line: &str,
        input: &[T],
        weights: Weights<'_>,
    ) -> Vec<Vec<T>> {
        let workload: Workload = line.parse().unwrap();
        let fixture = Fixture::new(&self.device, &workload, bytemuck::cast_slice(input)).unwrap();
        let output = |schedule: Schedule| {
            let plan = Plan::new(&self.device, &workload, &schedule, weights).unwrap();
            let call = fixture.bind(&plan).unwrap();
            let [first, second] = [(); 2].map(|()| {
                let mut output = vec![0; workload.output().unwrap().bytes()];
                fixture.run(&call, &mut output).unwrap();
                output
            });
            assert!(
                first == second,
                "{line} with {schedule} differs between runs"
            );
            first
                .chunks(size_of::<T>())
                .map(bytemuck::pod_read_unaligned)
                .collect()
        };
        self.schedules(&workload, 2, 0)
            .into_iter()
            .map(output)
            .collect()
    }
}
