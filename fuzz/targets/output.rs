//! The first line is a `--metric`, and the rest what a program prints. However that is cut into
//! pieces, it gives the same finite times and metrics, and the same results.

#![no_main]

/// The readers are private to their crate.
#[allow(dead_code, private_interfaces)]
#[path = "../../measure/src/program"]
mod program {
    mod fields;
    mod json_path;
    mod metrics;
    mod printed;
    mod results;
    mod times;
    mod error {
        pub(super) enum ProgramError {
            Command { flag: &'static str, cause: String },
            Tolerance(&'static str),
        }
    }

    fn streams(output: &[u8], piece: usize) -> [printed::Printed; 2] {
        let mut streams: [printed::Printed; 2] = Default::default();
        for piece in output.chunks(piece) {
            streams[0].feed_and_keep(piece);
        }
        streams[0].end_line();
        streams
    }

    pub(super) fn check(metric: &str, output: &[u8]) {
        let [whole, cut] = [usize::MAX, 7].map(|piece| streams(output, piece));
        let read = |streams| {
            let times = printed::times_us(streams);
            (times, printed::metrics(streams), printed::results(streams))
        };
        let (times, named, results) = read(&whole);
        assert!(
            times
                .iter()
                .flatten()
                .all(|us| us.is_finite() && *us >= 0.0)
        );
        assert!(named.values().all(|value| value.is_finite()));
        let tail = whole[0].tail();
        assert!(!tail.contains(|c: char| c.is_control() && c != '\n'));
        if let Ok(results) = &results {
            let tolerance = results::Tolerance::default();
            assert_eq!(tolerance.difference(results, results), None);
            tolerance.difference(results, metric);
        }
        assert_eq!((times, named, results), read(&cut));

        if let Ok(metric) = metrics::Metric::parse(metric) {
            let found = metrics::Metric::find_all(&[metric], &printed::texts(&whole).unwrap());
            assert!(found.into_iter().flatten().all(f64::is_finite));
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let first = bytes
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    program::check(&String::from_utf8_lossy(first), &bytes[first.len()..]);
});
