//! Files that were cut, damaged, edited, or written by something else.

use kerntune_db::{Damage, Db, DbError, Match, Reason, Record};

use crate::{Scratch, layer, target, transpose, tuned, tuned_transpose};

fn three() -> Vec<Record> {
    vec![
        tuned(&layer("8"), &target()),
        tuned_transpose(64, 32),
        tuned(&layer("9"), &target().with_tag("é \"\n", "\\")),
    ]
}

#[test]
fn opening_creates_nothing_and_storing_only_appends() {
    let scratch = Scratch::with([]);
    assert!(!scratch.path.exists());
    let mut before = String::new();
    for record in three() {
        scratch.open().store(record).unwrap();
        assert!(scratch.text().starts_with(&before));
        before = scratch.text();
    }
    assert_eq!((before.lines().count(), scratch.records()), (4, three()));
}

#[test]
fn a_cut_at_any_byte_costs_that_line_and_the_next_append_is_clean() {
    let (records, extra) = (three(), tuned_transpose(128, 8));
    let scratch = Scratch::with(records.clone());
    let text = scratch.text();
    for cut in 0..text.len() {
        scratch.write(&text.as_bytes()[..cut]);
        let whole_lines = text.as_bytes()[..=cut]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        let is_clean = cut == 0 || text.as_bytes()[cut - 1..=cut].contains(&b'\n');
        let mut db = scratch.open();
        assert_eq!(db.damage().len(), usize::from(!is_clean), "cut at {cut}");

        db.store(extra.clone()).unwrap();
        let mut expected = records[..whole_lines.saturating_sub(1)].to_vec();
        expected.push(extra.clone());
        assert_eq!(scratch.records(), expected, "cut at {cut}");
    }
}

#[test]
fn a_wrong_byte_anywhere_costs_at_most_its_line() {
    let records = three();
    let scratch = Scratch::with(records.clone());
    let text = scratch.text().into_bytes();
    for (at, wrong) in (0..text.len())
        .filter(|&at| text[at] != b'\n')
        .zip([0xff, 0, b'(', b'"'].into_iter().cycle())
    {
        let mut damaged = text.clone();
        damaged[at] = wrong;
        scratch.write(damaged);
        let db = scratch.open();
        let intact = db
            .records()
            .filter(|record| records.contains(record))
            .count();
        assert!(
            intact >= 2 && db.records().len() + db.damage().len() >= 3,
            "byte {at}"
        );
    }
}

#[test]
fn verify_names_each_bad_line() {
    let scratch = Scratch::with(three());
    scratch.write(scratch.text().replace("tile=32", "tile=33") + "<<<<<<< HEAD\n");
    let damage = scratch.file().verify().unwrap();
    assert_eq!(damage.iter().map(Damage::line).collect::<Vec<_>>(), [3, 5]);
    assert!(damage[0].cause().contains("33"), "{}", damage[0]);
    assert_eq!(damage[1].text(), "<<<<<<< HEAD");
}

#[test]
fn a_file_saved_on_windows_or_joined_to_another_reads_clean() {
    let scratch = Scratch::with(three());
    let text = format!(
        "\u{feff}{}\r\n// a note\r\n",
        scratch.text().replace('\n', "\r\n")
    );
    scratch.write(text + &Scratch::with([tuned_transpose(128, 8)]).text());
    assert_eq!(
        (scratch.open().damage(), scratch.records().len()),
        (&[][..], 4)
    );
}

#[test]
fn a_newer_format_or_a_foreign_file_is_refused_and_left_untouched() {
    let scratch = Scratch::with(three());
    let mut opened_before = scratch.open();
    let newer = scratch.text().replace("format:1", "format:3,more:true");
    for text in [&newer, "(name: \"some other RON\")\n", "fn main() {}"] {
        scratch.write(text);
        let errors = [
            Db::open(&scratch.path).unwrap_err(),
            scratch.file().prune().unwrap_err(),
            scratch.merge(&three()).unwrap_err(),
            opened_before.store(tuned_transpose(128, 8)).unwrap_err(),
        ];
        for error in errors {
            match error {
                DbError::NewerFormat { format: 3, .. } => assert_eq!(text, newer),
                DbError::Foreign { .. } => assert_ne!(text, newer),
                other => panic!("{other}"),
            }
        }
        assert_eq!(scratch.text(), text);
    }
}

#[test]
fn a_path_that_cannot_be_written_is_known_before_any_store() {
    let scratch = Scratch::with([]);
    let db = Db::open(scratch.folder.path().join("absent/kerntune.ron")).unwrap();
    assert!(matches!(db.ensure_writable(), Err(DbError::Write { .. })));
    assert!(matches!(
        Db::open(scratch.folder.path()),
        Err(DbError::Read { .. })
    ));
}

#[test]
fn format_1_stays_readable() {
    let db: Db = include_str!("../format-1.ron").parse().unwrap();
    assert_eq!((db.damage(), db.records().len()), (&[][..], 2));
    let layer = db.records().next().unwrap();
    let time = layer.time_us().unwrap();
    assert_eq!(
        (time.value(), time.low(), time.high()),
        (41.5, Some(40.75), Some(42.25))
    );
    assert_eq!(
        (layer.confirmed(), layer.races(), layer.seed(), layer.log()),
        (true, 2, 7, Some("logs/first.ron"))
    );

    let found = db.lookup(&transpose(96), &target().with_tag("cc", "gcc 14"));
    assert_eq!(
        (found.kind(), found.schedule().to_string().as_str()),
        (Match::Nearest, "tile=32")
    );
}

#[test]
fn a_line_reads_the_same_however_it_is_spaced() {
    let mut records = three();
    records.push(
        tuned_transpose(128, 8)
            .with_origin(u64::MAX, 3, Some("a (log).ron".into()))
            .with_default_us(1e-7),
    );
    records.push(Record::new(
        transpose(1),
        target().with_tag(",rule_version:", ")"),
        "a=1".parse().unwrap(),
    ));
    let scratch = Scratch::with(records.clone());
    assert_eq!(scratch.records(), records);
    scratch.write(
        scratch
            .text()
            .replace("(workload:", "( later_field: [1], workload: "),
    );
    assert_eq!(scratch.records(), records);
}

#[test]
fn a_file_that_threads_share_keeps_its_order_and_line_numbers() {
    let scratch = Scratch::with([tuned_transpose(64, 8)]);
    let filler = format!("// {}\n", "x".repeat(1 << 20)).repeat(9);
    let later = Scratch::with([tuned_transpose(64, 16)]).text();
    let db: Db = format!("{}{filler}{later}rubbish\n", scratch.text())
        .parse()
        .unwrap();
    assert_eq!(db.records().collect::<Vec<_>>(), [&tuned_transpose(64, 16)]);
    assert_eq!(
        db.damage().iter().map(Damage::line).collect::<Vec<_>>(),
        [14]
    );
}

#[test]
fn verify_reads_the_definitions_that_opening_put_off() {
    let scratch = Scratch::with([tuned_transpose(64, 8), tuned_transpose(128, 8)]);
    scratch.write(scratch.text().replace("\"n\":128", "\"n\":127"));
    let damage = scratch.file().verify().unwrap();
    assert_eq!((damage.len(), damage[0].line()), (1, 3));
    assert!(
        damage[0]
            .cause()
            .starts_with("bad definition: no schedule meets")
    );
    let db = scratch.open();
    let found = db.lookup_checked(&transpose(128), &target(), None);
    assert_eq!(found.reason(), Some(Reason::UnreadableRule));
}
