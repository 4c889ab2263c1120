//! `report`, and its page in a real browser.

use std::time::Duration;

use kerntune_measure::task;
use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::{Failure, Measurer, Tuner};
use serde_json::{Value, json};

use crate::fixture::{Ran, SMALL, Sandbox, canonical, root};

const MARKUP: &str = "<img/src=x>";

/// A program whose time depends most on `tile`, less on `order` and not on `idle`, and that fails in two ways.
fn tuned_program() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!(
        "case $1$3 in 5a) echo '{MARKUP}' >&2; exit 1;; 6b) echo result=1;; *) echo result=0;; esac
        [ \"$2\" = ij ] && echo time_us=$((900 / $1)) || echo time_us=$((700 / $1))"
    );
    sandbox.write("kernel.sh", script);
    let order = format!("order=ij,{MARKUP}");
    let space = [
        "--knob",
        "idle=a,b",
        "--knob",
        &order,
        "--knob",
        "tile=1..6",
        "--strategy",
        "exhaustive",
    ];
    let run = [
        "--run",
        "sh kernel.sh {tile} {order} {idle}",
        "--log",
        "run.log",
        "--tag",
        &format!("cc={MARKUP}"),
    ];
    sandbox
        .run(["tune", "copy name=<b>&"].iter().chain(&space).chain(&run))
        .succeeds();
    sandbox
}

fn page(sandbox: &Sandbox) -> String {
    sandbox
        .run(["report", "run.log", "--output", "page.html"])
        .succeeds();
    sandbox.read("page.html")
}

/// The page's text, with `|` between that of its elements.
fn words(page: &str) -> String {
    let body = page.split_once("<body>").unwrap().1;
    let texts = body
        .split('<')
        .filter_map(|tag| Some(tag.split_once('>')?.1.trim()));
    texts
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("|")
}

#[test]
fn the_page_ranks_knobs_counts_failures_and_keeps_text_as_text() {
    let page = page(&tuned_program());
    assert!(
        !page.contains(MARKUP)
            && !page.contains("<b>&")
            && !page.contains("http:")
            && !page.contains("https:")
    );
    let words = words(&page);
    for expected in [
        "copy name=&lt;b&gt;&amp;|116 µs|7.76×",
        "explains.|tile|9",
        "timed trial.|order|tile|ij|&lt;img/src=x&gt;|1|7.76|6.03|2|3.88|3.02|",
        "Best time against trials",
        "Which knobs cause failures|The trials with each value that failed. Of all, 4/24 did.|tile=5|2/4|tile=6|2/4|",
        "|crashed|2|",
        "|wrong result|2|",
    ] {
        assert!(words.contains(expected), "no `{expected}` in {words}");
    }
    assert!(!words.contains("bandwidth"), "{words}");
}

/// Of its sizes, 1 to 3 are on the front, 4 is beaten, and 5 is far worse than any.
fn traded_off() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = "case $1 in 4) echo size=50 rate=-1;; 5) echo size=9000 rate=-5;; 6) exit 1;; *) echo size=${1}0 rate=$1;; esac";
    sandbox.write("k.sh", script);
    let tune = "tune k --knob k=1..6 --run 'sh k.sh {k}' --minimize size --maximize rate --strategy exhaustive --log run.log";
    sandbox.line(tune).succeeds();
    sandbox
}

#[test]
fn another_objective_has_its_own_figures_and_a_front() {
    let words = words(&page(&traded_off()));
    for expected in [
        "10 → 10|size, default and tuned",
        "Pareto front|size up, rate across. No other trial beats the blue ones (3 schedules). A triangle lies beyond the axis.",
        "Best size against trials|Each dot is a trial, and each red tick a failure. A triangle",
        "|trial|k|status|size|rate|",
    ] {
        assert!(words.contains(expected), "no `{expected}` in {words}");
    }
}

#[test]
fn a_built_in_workload_has_its_share_of_bandwidth_and_a_cut_log_says_so() {
    let sandbox = Sandbox::new();
    sandbox
        .run(["tune", SMALL, "--trials", "4", "--log", "run.log"])
        .succeeds();
    let whole = words(&page(&sandbox));
    assert!(
        whole.contains(&canonical(SMALL))
            && whole.contains(" GB/s")
            && whole.contains("plain read"),
        "{whole}"
    );

    let log = sandbox.read("run.log");
    sandbox.write("run.log", &log[..log.find("Verdict").unwrap() + 20]);
    let cut = words(&page(&sandbox));
    assert!(
        cut.contains("ends before its run did") && cut.contains("no result"),
        "{cut}"
    );

    sandbox
        .run(["report", "run.log", "--output", "./run.log"])
        .refuses("give --output another name");
    sandbox
        .run(["report", "kerntune.ron"])
        .refuses("not a kerntune log");
}

#[test]
fn a_dense_layer_has_its_gflops_and_on_its_own_machine_a_share_of_the_peak() {
    let sandbox = Sandbox::new();
    let layer = "nn:matmul shape=4x32 n=16";
    sandbox
        .run(["tune", layer, "--trials", "2", "--log", "run.log"])
        .succeeds();
    // 4,096 operations in a quarter of a microsecond.
    let log = sandbox.read("run.log");
    let (before, after) = log.rsplit_once("time_us:[").unwrap();
    let log = format!("{before}time_us:[0.25]{}", after.split_once(']').unwrap().1);
    sandbox.write("run.log", &log);
    let here = words(&page(&sandbox));
    assert!(
        here.contains("%|16.4 GFLOP/s|") && here.contains("16.4 of "),
        "{here}"
    );

    sandbox.write("run.log", log.replace("cpu:\"", "cpu:\"Another "));
    let elsewhere = words(&page(&sandbox));
    assert!(
        elsewhere.contains("|16.4 GFLOP/s|") && !elsewhere.contains("16.4 of "),
        "{elsewhere}"
    );
}

#[test]
fn the_environment_in_a_log_of_the_first_release_stays_out_of_the_page() {
    let sandbox = Sandbox::new();
    let log = std::fs::read_to_string(root().join("tests/fixtures/format-1/program.log")).unwrap();
    sandbox.write(
        "run.log",
        log.replace("$ sh copy.sh", "$ env API_TOKEN=hunter22 sh copy.sh"),
    );
    let page = page(&sandbox);
    assert!(page.contains("API_TOKEN") && !page.contains("hunter22"));
}

/// Opens every row, and replaces the page with what the browser made of it.
const PROBE: &str = "<script>
    const folded = document.documentElement.scrollHeight;
    document.querySelectorAll('details').forEach(row => row.open = true);
    const light = colour => colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0);
    const { scrollWidth, clientWidth } = document.documentElement, style = getComputedStyle(document.body);
    document.documentElement.textContent = JSON.stringify({
        folded, overflow: scrollWidth - clientWidth, page: light(style.backgroundColor), ink: light(style.color),
        plots: [...document.querySelectorAll('svg .best')].filter(line => line.getBoundingClientRect().width > 0).length,
        requests: performance.getEntriesByType('resource').length + document.images.length,
    });
</script>";

fn render(sandbox: &Sandbox, width: u32, dark: bool) -> Value {
    let mut chromium = sandbox.program("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--user-data-dir=profile",
    ]);
    chromium.arg(format!("--window-size={width},900"));
    chromium.arg(format!(
        "--blink-settings=preferredColorScheme={}",
        u8::from(!dark)
    ));
    let dom = Ran::of(chromium.arg("--dump-dom").arg(sandbox.path("probed.html")))
        .succeeds()
        .stdout;
    serde_json::from_str(&dom[dom.find('{').unwrap()..=dom.rfind('}').unwrap()]).unwrap()
}

/// Runs no kernel, so that a log of many workloads is quickly made.
#[derive(Default)]
struct MadeUp(Duration);

impl Measurer for MadeUp {
    fn now(&self) -> Duration {
        self.0
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        self.0 += Duration::from_millis(20);
        let text = schedule.to_string();
        Ok(f64::from(1 + text.bytes().map(u32::from).sum::<u32>() % 64))
    }
}

#[test]
#[ignore = "needs Chromium, which .ci/setup/debian.sh installs"]
fn the_page_fits_in_light_and_dark_for_1_workload_and_for_500() {
    let (many, target) = (Sandbox::new(), Target::host());
    let layers = (1..=500).map(|channels| format!("pool_max shape=1x2x2x{channels} kernel=2"));
    let tasks = layers.map(|line| task(&line.parse().unwrap(), &target).unwrap());
    let tuner = Tuner::new(target.clone())
        .with_trials(2)
        .with_log(many.path("run.log"));
    (tuner.tune(tasks.collect(), &mut MadeUp::default(), None, &mut |_| {})).unwrap();
    for (sandbox, workloads) in [(tuned_program(), 1), (many, 500)] {
        // The page forbids all scripts but its own.
        sandbox.write(
            "probed.html",
            page(&sandbox).replace("Content-Security-Policy", "unused") + PROBE,
        );
        for (width, dark) in [(1280, false), (500, true)] {
            let seen = render(&sandbox, width, dark);
            let figure = |name: &str| seen[name].as_f64().unwrap();
            assert_eq!(
                [figure("overflow"), figure("requests"), figure("plots")],
                [0.0, 0.0, workloads.into()],
                "{seen}"
            );
            assert!(
                (figure("page") < 0.5) == dark && (figure("page") - figure("ink")).abs() > 0.7,
                "{seen}"
            );
            assert!(figure("folded") < 4500.0, "{seen}");
        }
    }
}

#[test]
#[ignore = "needs Chromium, which .ci/setup/debian.sh installs"]
fn a_click_sorts_the_trials_under_the_page_s_own_policy() {
    // The policy binds only what follows it, so this runs, and the page's script has to pass.
    const CLICKS: &str = "<script>onload = () => {
        const order = column => {
            document.querySelectorAll('.trials button')[column].click();
            return [...document.querySelector('.trials tbody').rows].map(row => row.cells[1].textContent).join('');
        };
        const front = document.querySelector('.front .dots').getBoundingClientRect().width > 100;
        document.documentElement.textContent = JSON.stringify({ front, orders: [3, 3, 4, 2].map(order) });
    }</script>";
    let sandbox = traded_off();
    sandbox.write(
        "probed.html",
        page(&sandbox).replace("<head>", &format!("<head>{CLICKS}")),
    );
    let expected = json!({ "front": true, "orders": ["123456", "543216", "541236", "654123"] });
    assert_eq!(render(&sandbox, 1280, false), expected);
}
