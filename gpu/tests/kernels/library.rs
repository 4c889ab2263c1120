//! The API as a program with its own device and buffers meets it.

use kerntune_db::{Db, Match, Record};
use kerntune_gpu::internal::{Clock, Fixture};
use kerntune_gpu::wgpu::util::DeviceExt;
use kerntune_gpu::wgpu::{self, BufferUsages};
use kerntune_gpu::{GpuError, Plan, Weights};
use kerntune_space::{Schedule, Workload};

use crate::Card;

impl Card {
    fn buffer(&self, contents: &[f32], usage: BufferUsages) -> wgpu::Buffer {
        let contents = bytemuck::cast_slice(contents);
        self.device
            .create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents,
                usage,
            })
    }

    fn plan(&self, line: &str, schedule: &str, weights: Weights<'_>) -> Result<Plan, GpuError> {
        let schedule = if schedule.is_empty() {
            Schedule::default()
        } else {
            schedule.parse().unwrap()
        };
        Plan::new(&self.device, &line.parse().unwrap(), &schedule, weights)
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_tuned_schedule_runs_on_part_of_the_callers_buffers() {
    let workload: Workload = "depthwise_conv shape=1x1x4x2 kernel=1x2".parse().unwrap();
    let (tuner, mut db) = (Card::new(), Db::default());
    let tuned = tuner.schedules(&workload, 1, 3).remove(1);
    db.store(Record::new(
        workload.clone(),
        kerntune_gpu::target(&tuner.device),
        tuned.clone(),
    ))
    .unwrap();

    for (card, kind) in [
        (Card::new(), Match::Exact),
        (Card::with_limits(Default::default()), Match::Nearest),
    ] {
        let found = db.lookup(&workload, &kerntune_gpu::target(&card.device));
        assert_eq!((found.kind(), found.schedule()), (kind, &tuned));
        let weights = Weights::onnx(&[1.0, 10.0, 100.0, 1000.0]).with_bias(&[0.5, 0.25]);
        let plan = Plan::new(&card.device, &workload, found.schedule(), weights).unwrap();
        assert_eq!(
            (plan.input_sizes(), plan.output_sizes()),
            (&[32][..], &[24][..])
        );

        let counting: Vec<_> = (-63..=8).map(|x| x as f32).collect();
        let input = card.buffer(&counting, BufferUsages::STORAGE);
        let output = card.buffer(&[-1.0; 80], BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let host = card.buffer(&[0.0; 80], BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let call = plan
            .bind(&[input.slice(256..)], &[output.slice(256..)])
            .unwrap();
        drop(plan);
        let mut encoder = card.device.create_command_encoder(&Default::default());
        call.encode(&mut encoder);
        encoder.copy_buffer_to_buffer(&output, 0, &host, 0, None);
        card.queue.submit([encoder.finish()]);
        host.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        card.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();

        let expected = [
            &[-1.0; 64][..],
            &[31.5, 4200.25, 53.5, 6400.25, 75.5, 8600.25],
            &[-1.0; 10],
        ];
        let found = host.get_mapped_range(..).unwrap();
        assert_eq!(bytemuck::cast_slice::<_, f32>(&found), expected.concat());
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn what_does_not_fit_is_an_error() {
    let card = Card::with_limits(Default::default());
    let (none, conv) = (Weights::none(), "depthwise_conv shape=1x4x4x2 kernel=2");
    for (line, schedule, weights, cause) in [
        ("reduce_sum dtype=i8 shape=8", "", none, "f32 and f16"),
        ("reduce_sum shape=8..9", "", none, "range"),
        ("reduce_sum shape=99999", "workgroup=512", none, "workgroup"),
        ("reduce_sum shape=8", "", Weights::new(&[1.0]), "no use"),
        (conv, "", none, "weights must be 8 elements, not 0"),
        (
            conv,
            "",
            Weights::new(&[1.0; 8]).with_bias(&[1.0]),
            "bias must be 2",
        ),
        (
            "pool_max shape=1x9000x9000x1 kernel=2",
            "",
            none,
            "one image",
        ),
        (
            "pool_max shape=1x2x20000000x1 kernel=2",
            "",
            none,
            "a row of outputs",
        ),
    ] {
        let error = card.plan(line, schedule, weights).unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }

    let plan = card.plan("reduce_sum shape=8", "", none).unwrap();
    let [input, output] = [(); 2].map(|()| card.buffer(&[0.0; 80], BufferUsages::STORAGE));
    let uniform = card.buffer(&[0.0; 8], BufferUsages::UNIFORM);
    for (slices, cause) in [
        (&[][..], "1 buffer slices, not 0"),
        (&[input.slice(..28)], "32 bytes, not 28"),
        (&[input.slice(4..)], "multiple of 256"),
        (&[uniform.slice(..)], "STORAGE"),
        (&[output.slice(256..)], "shares a buffer"),
    ] {
        let error = plan
            .bind(slices, &[output.slice(..4)])
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_tensor_of_eight_gibibytes_is_planned_in_several_buffers() {
    let card = Card::with_limits(Default::default());
    let plan = card
        .plan("reduce_sum shape=8192x262144 axes=0", "", Weights::none())
        .unwrap();
    assert_eq!(
        (plan.input_sizes(), plan.output_sizes()),
        (&[256 << 20; 32][..], &[1 << 20][..])
    );
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_lost_device_is_an_error() {
    let (card, line) = (Card::new(), "reduce_sum shape=8");
    let fixture = Fixture::new(&card.device, &line.parse().unwrap(), &[0; 32]).unwrap();
    let call = fixture
        .bind(&card.plan(line, "", Weights::none()).unwrap())
        .unwrap();
    let clock = Clock::new(&card.device).unwrap();
    assert!(clock.warm(&call, None).unwrap() > 0.0);
    card.device.destroy();
    assert!(matches!(
        fixture.run(&call, &mut [0; 4]),
        Err(GpuError::Device(_))
    ));
    assert!(matches!(clock.warm(&call, None), Err(GpuError::Device(_))));
}
