//! Measures how often the search is right, on a simulated machine whose true times are known.
//!
//!     cargo run --release -p kerntune-tuner --example confidence [RUNS]

#[path = "../tests/simulated/figures.rs"]
mod figures;
#[path = "../tests/simulated/machine.rs"]
mod machine;
#[path = "../tests/simulated/metered.rs"]
mod metered;

use std::time::Duration;

use kerntune_tuner::Objective;

fn main() {
    let runs = std::env::args()
        .nth(1)
        .map_or(1000, |runs| runs.parse().expect("RUNS is a number"));
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    println!(
        "the gain's interval holds the true gain: {}",
        percent(figures::gain_is_covered(runs))
    );
    println!(
        "one of 200 equal schedules replaces the default: {}",
        percent(figures::equal_replaces_default(runs))
    );
    println!(
        "one that is 5% better than 31 others is picked: {}",
        percent(figures::slightly_better_is_picked(runs))
    );
    for (name, objective, least, noisy) in [
        ("rate", Objective::maximize("x"), 5.0, metered::RATE),
        (
            "metric of either sign",
            Objective::minimize("x"),
            -1.0,
            metered::SIGNED,
        ),
    ] {
        for step in [Duration::from_millis(1), Duration::from_secs(2)] {
            let share = percent(metered::value_is_covered(
                runs, &objective, least, noisy, step,
            ));
            println!(
                "the interval of a {name} holds its median, with samples of {step:?}: {share}"
            );
        }
    }
    for ties in [3, 10] {
        let share = percent(figures::first_tie_is_picked(runs, ties));
        println!("the first of {ties} equally fast schedules is picked: {share}");
    }

    let (samples, regret) = figures::samples_and_regret(runs);
    println!(
        "200 schedules spread over 2x: {samples:.0} samples, and a pick {:.2}% behind the best",
        100.0 * regret
    );
    let mut count = 16;
    while figures::regret_of_fixed_count(runs, count) > regret {
        count += count / 4;
    }
    println!(
        "a fixed count picks as well with {count} each: the search takes {}",
        percent(samples / (200 * count) as f64)
    );

    println!(
        "24 unchanged rows fail the gate: {}",
        percent(figures::gate_fails(runs, 1.0))
    );
    println!(
        "with one that is 10% slower: {}",
        percent(figures::gate_fails(runs, 1.1))
    );

    for hours in [2, 8, 48] {
        let (share, longest) = figures::slow_trials(runs, hours);
        let (share, longest) = (percent(share), percent(longest));
        println!(
            "ten-minute trials for {hours} hours: {share} goes to new schedules, and the longest run takes {longest}"
        );
    }
}
