//! Each file is read, and its schedules and times are held against what it means.

use serde_json::json;

use super::recording::Recording;

/// Each schedule with its time, in the space's order.
fn read(text: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recorded");
    std::fs::write(&path, text).unwrap();
    let recording = Recording::read(&path).map_err(|error| error.to_string())?;
    let space = recording.space().unwrap();
    let rows = space
        .iter()
        .map(|schedule| match recording.time(&schedule) {
            Some(time) => format!("{schedule}: {time}"),
            None => format!("{schedule}: failed"),
        });
    Ok(rows.collect::<Vec<_>>().join(", "))
}

#[track_caller]
fn assert_all_read(texts: &[&str], expected: &str) {
    for text in texts {
        assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn the_time_is_found_by_its_name() {
    assert_all_read(
        &[
            "tile,time,time_std\n8,4,0.1\n16,1,0.9\n",
            "tile,runtime,gflops\n8,4,25\n16,1,100\n",
            "tile,GFLOP/s,Duration (ms)\n8,25,4\n16,100,1\n",
            "tile,min_time,mean_time,max_time\n8,0.5,4,5\n16,0.9,1,9\n",
            "tile,compile_time,time,benchmark_time\n8,1,4,1\n16,9,1,9\n",
            "tile,median_us,low_us,high_us\n8,4,1,5\n16,1,2,9\n",
            "tile,latency,registers\n8,4,32\n16,1,64\n",
            "tile,occupancy,sgemm_time\n8,0.25,4\n16,0.75,1\n",
            "time_ms,tile\n4,8\n1,16\n",
            ",tile,time\n0,8,4\n1,16,1\n",
            "run,tile,time,std\n#1,8,3,0.1\n#2,8,5,0.2\n#3,16,1,0.1\n",
            "tile,gflops\n8,25\n16,100\n",
            "tile,Zeit\n8,4\n#12,0.5\n16,1\nTotal,5\n",
            "Results, time in ms\ntile;time\n8;4,0\n16;1,0\n",
        ],
        "tile=8: 4, tile=16: 1",
    );
}

#[test]
fn knobs_are_kept_whatever_their_name_or_place() {
    assert_all_read(
        &["time_tile,runtime,time\n8,cuda,4\n8,hip,1\n"],
        "time_tile=8 runtime=cuda: 4, time_tile=8 runtime=hip: 1",
    );
    assert_all_read(
        &["bandwidth,time\n3,4\n5,6\n", "bandwidth,t\n3,4\n5,6\n"],
        "bandwidth=3: 4, bandwidth=5: 6",
    );
    assert_all_read(
        &["a,time,b\n1,4,1\n1,3,2\n2,2,1\n2,1,2\n"],
        "a=1 b=1: 4, a=1 b=2: 3, a=2 b=1: 2, a=2 b=2: 1",
    );
    assert_all_read(
        &[
            "order,time\nijk,failed\nikj,3\n",
            "```csv\norder,time\nijk,error 139\nikj,3\n```\n",
            "order,time,status\nijk,0.01,crashed\nikj,3,OK\n",
            "order,correct,time\nijk,0,0.01\nikj,1,3\n",
        ],
        "order=ijk: failed, order=ikj: 3",
    );
}

#[test]
fn thousands_separators_are_told_from_decimal_marks() {
    assert_all_read(
        &[
            "tile,time\n8,950.5\n\"1,024\",\"1,200\"\n",
            "tile;time\n8;950.5\n1024;1,200\n",
            "tile;time\n8;950,5\n1.024;1.200\n",
            "tile\ttime\n8\t950,5\n1 024\t1\u{202f}200,0\n",
        ],
        "tile=8: 950.5, tile=1024: 1200",
    );
    assert_all_read(
        &["tile;time\n8;0,950\n16;1,200\n"],
        "tile=8: 0.95, tile=16: 1.2",
    );
}

#[test]
fn an_ambiguous_table_gets_its_line_and_cause() {
    for (text, cause) in [
        ("tile;time\n8;950\n16;1,200\n", "line 3: `1,200` may have"),
        (
            "tile\ttime\n8\t950\n16\t1,200\n",
            "line 3: `1,200` may have",
        ),
        ("tile,time\n8,950\n16,1,200\n", "line 3: 3 cells under 2"),
        ("tile;time\n8;0.5\n16;0,7\n", "line 3: the time `0,7`"),
        (
            "tile,cpu_time,gpu_time\n8,1,2\n",
            "`cpu_time` and `gpu_time`",
        ),
        (
            "tile,time_a100,time_v100\n8,1,2\n",
            "`time_a100` and `time_v100`",
        ),
        (
            "tile,Zeit,Fehler\n8,1.5,0.1\n16,2.5,0.2\n",
            "`Zeit` and `Fehler`",
        ),
        ("tile,time\n8,1\n16,about 3\n", "line 3: the time `about 3`"),
        ("tile,score\n8,1\n", "`score`, is not the time"),
        (
            "a,time,b\n1,4,71\n1,3,72\n",
            "`b` may be a knob or a result",
        ),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_t4_file_is_ranked_by_its_objective() {
    let file = |objectives: &[&str]| {
        let result = |tile, (time, unit), gflops| {
            json!({"configuration": {"tile": tile}, "objectives": objectives, "measurements": [
                {"name": "compile_time", "value": tile},
                {"name": "TotalDuration", "value": time, "unit": unit},
                {"name": "GFLOP/s", "value": gflops},
                {"name": "score", "value": 1},
            ]})
        };
        json!({"results": [result(8, (4.0, "s"), 10), result(16, (1000.0, "ms"), 5)]}).to_string()
    };
    assert_all_read(
        &[
            &file(&["TotalDuration"]),
            &file(&[]),
            &file(&["score", "TotalDuration"]),
        ],
        "tile=8: 4, tile=16: 1",
    );
    assert_all_read(&[&file(&["GFLOP/s"])], "tile=8: 1, tile=16: 2");
    assert!(
        read(&file(&["score"]))
            .unwrap_err()
            .contains("objective `score`")
    );
}

#[test]
fn pythons_nan_spoils_only_the_figure_that_it_stands_for() {
    let cache = r#"{"tune_params_keys": ["mode"], "cache": {
        "a": {"mode": "NaN", "note": "\"NaN\\", "time": 4.0, "power": NaN, "times": [-Infinity]},
        "b": {"mode": "b", "time": Infinity},
        "c": {"mode": "c", "time": NaN}}}"#;
    assert_all_read(&[cache], "mode=NaN: 4, mode=b: failed, mode=c: failed");
}
