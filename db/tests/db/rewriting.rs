//! What a merge, a prune and a withdrawal leave of a file, and how they wait for it.

use std::fs::{self, File};
use std::sync::atomic::{AtomicUsize, Ordering};

use kerntune_db::internal::LockWait;
use kerntune_db::{Match, Record};

use crate::{Scratch, layer, target, transpose, tuned, tuned_transpose};

const HEADER: &str = "KerntuneDatabase(format:1)";

fn line(record: &Record) -> String {
    ron::to_string(record).unwrap()
}

fn file_of(lines: &[&str]) -> Scratch {
    let scratch = Scratch::with([]);
    scratch.write(format!("{HEADER}\n{}\n", lines.join("\n")));
    scratch
}

/// Lines that a later release may write.
fn later_lines() -> Vec<String> {
    let known = |size| line(&tuned(&layer(size), &target()));
    vec![
        known("3").replace("depthwise_conv", "pool_median"),
        known("4").replace("pad=1", "pad=1 skew=2"),
        known("5").replace("isa:avx2", "isa:sve"),
        known("6").replace("schedule:\"", "schedule:\"new_knob=1 "),
        known("7").replace("tile_w=", "tile_w=99"),
        known("8").replace("races:0", "races:(0,1)"),
        known("9").replace("races:", "watts:[3.5],races:") + " // by hand",
        line(&tuned_transpose(8, 8)).replace("n % tile", "frobnicate(n)"),
        "Alias(from:\"a\",to:\"b\")".to_owned(),
    ]
}

#[test]
fn prune_keeps_later_lines_and_comments_as_they_stand() {
    let (old, new) = (tuned_transpose(64, 8), tuned_transpose(64, 16));
    let later = later_lines().join("\n");
    let text = |lines: &[&[u8]]| lines.join(&b"\n"[..]);
    let (old, new) = (line(&old), line(&new));
    let invalid = line(&tuned_transpose(128, 8)).replace("tile=8", "tile=9");
    let [header, later, old, new, invalid] =
        [HEADER, &later, &old, &new, &invalid].map(str::as_bytes);
    let (latin_1, block) = (b"// f\xfcr Node 2", b"/* more */");
    let scratch = Scratch::with([]);
    scratch.write(text(&[
        header, latin_1, b"", old, later, b"(cut:", header, block, new, invalid, b"",
    ]));

    let pruned = scratch.file().prune().unwrap();
    let counts = (pruned.records, pruned.superseded, pruned.unknown);
    assert_eq!((counts, pruned.damage.len()), ((2, 1, 8), 2));
    assert_eq!(
        fs::read(&scratch.path).unwrap(),
        text(&[header, latin_1, b"", later, block, new, b""])
    );
}

#[test]
fn a_merge_keeps_the_later_lines_of_every_file_once() {
    let later = later_lines();
    let later: Vec<&str> = later.iter().map(String::as_str).collect();
    let (own, other) = (file_of(&later[..5]), file_of(&later[3..]));
    for _ in 0..2 {
        own.file().merge(&[other.file()]).unwrap();
        let text = own.text();
        assert_eq!(text.lines().count(), 1 + later.len());
        assert!(
            later
                .iter()
                .all(|line| text.lines().any(|own| own == *line))
        );
    }
}

#[test]
fn a_merge_moves_a_comment_with_its_record_whichever_file_wins() {
    let [small, large] = [128, 64].map(|n| line(&tuned_transpose(n, 8)));
    let winner = line(&tuned_transpose(64, 32).with_confirmed(true));
    let others = [
        file_of(&["// Cluster A", "", "// large", &large, "// from 1"]),
        file_of(&["// again", &winner, "(cut:", "// from 2"]),
    ];
    let mut texts = Vec::new();
    for order in [[0, 1], [1, 0]] {
        let own = file_of(&["// Cluster A", "", "// large", &large, "// small", &small]);
        for _ in 0..2 {
            own.file()
                .merge(&order.map(|at| others[at].file()))
                .unwrap();
            texts.push(own.text());
        }
    }
    let expected = [
        "// Cluster A\n// from 1\n// from 2\n",
        "// small",
        &small,
        "// large\n// again",
        &winner,
    ];
    assert_eq!(texts, [(); 4].map(|()| file_of(&expected).text()));
}

#[test]
fn a_withdrawn_record_goes_with_those_that_it_superseded() {
    let kept = tuned_transpose(128, 8);
    let scratch = Scratch::with([tuned_transpose(64, 8), kept.clone()]);
    let mut db = scratch.open();
    db.store(tuned_transpose(64, 16)).unwrap();
    db.withdraw(&transpose(64), &target()).unwrap();
    for db in [db, scratch.open()] {
        assert_eq!(db.records().collect::<Vec<_>>(), [&kept]);
        assert_eq!(db.lookup(&transpose(64), &target()).kind(), Match::Nearest);
        assert_eq!(db.damage(), []);
    }
}

#[test]
#[cfg(unix)]
fn a_rewrite_keeps_the_owner_and_other_names_of_the_file() {
    use std::os::unix::fs::{MetadataExt, chown};
    let scratch = Scratch::with([tuned_transpose(64, 8), tuned_transpose(64, 16)]);
    // Without root this fails, and the owner that must stay is our own.
    let _ = chown(&scratch.path, Some(1234), Some(5678));
    let owner = || scratch.path.metadata().map(|file| (file.uid(), file.gid()));
    let before = owner().unwrap();
    scratch.file().prune().unwrap();
    assert_eq!(owner().unwrap(), before);

    let twin = scratch.folder.path().join("twin.ron");
    fs::hard_link(&scratch.path, &twin).unwrap();
    scratch.merge(&[tuned_transpose(128, 8)]).unwrap();
    scratch.open().store(tuned_transpose(64, 32)).unwrap();
    scratch.file().prune().unwrap();
    assert_eq!(fs::read_to_string(twin).unwrap(), scratch.text());
    assert_eq!(
        scratch.records(),
        [tuned_transpose(128, 8), tuned_transpose(64, 32)]
    );
    assert_eq!(scratch.text().lines().count(), 3);
    assert_eq!(fs::read_dir(scratch.folder.path()).unwrap().count(), 2);
}

#[test]
fn a_wait_for_the_lock_is_announced_once_and_can_be_cancelled() {
    static ANNOUNCED: AtomicUsize = AtomicUsize::new(0);
    let scratch = Scratch::with([tuned_transpose(64, 8)]);
    let file = scratch.file().with_wait(LockWait {
        announce: |_| _ = ANNOUNCED.fetch_add(1, Ordering::Relaxed),
        is_cancelled: || true,
    });
    let mut db = file.open().unwrap();
    let holder = File::open(&scratch.path).unwrap();
    holder.lock().unwrap();
    let error = db.store(tuned_transpose(128, 8)).unwrap_err();
    assert!(
        error.to_string().contains("waiting for its lock"),
        "{error}"
    );
    assert_eq!(ANNOUNCED.load(Ordering::Relaxed), 1);
    drop(holder);
    assert_eq!(scratch.records().len(), 1);
}
