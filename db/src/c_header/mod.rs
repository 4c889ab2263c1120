//! A database as a C header, whose lookup function answers as [`Db::lookup_checked`] does.
//!
//! `header.h` has the code, and this fills in its tables. The header holds the conditions of
//! users' rules, so it can borrow schedules for any shape. It can't hold a built-in rule, so it
//! has the answers for the stored workloads and for those that the caller lists.

mod text;

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use kerntune_space::internal::{
    ARITHMETIC_IN_C, WorkloadDetails, conditions_in_c, intended_default,
};
use kerntune_space::{Schedule, Space, Target, Workload};

use crate::lookup::{penalty, shape_count};
use crate::{Db, Match, Record};
use text::{Pattern, array, identifier, literal, quoted};

/// The text of a C header with the schedules for `target`, and the answers for `more` workloads.
pub fn c_header(db: &Db, target: &Target, more: &[Workload]) -> String {
    let mut header = Header::default();
    let lent = |record: &&Record| {
        record.workload.is_builtin() && penalty(&record.target, target).is_some()
    };
    let stored = db.records().filter(lent).map(Record::workload);
    let (mut ranges, shapes): (Vec<_>, Vec<_>) =
        stored.chain(more).partition(|workload| workload.is_range());
    ranges.sort_by(|a, b| shape_count(a).total_cmp(&shape_count(b)));
    for workload in shapes.into_iter().chain(ranges) {
        header.add_answer(db, workload, target);
    }

    let mut users: Vec<_> = db
        .records()
        .enumerate()
        .filter(|(_, record)| record.definition.is_some())
        .collect();
    users.sort_by(|(_, a), (_, b)| shape_count(&a.workload).total_cmp(&shape_count(&b.workload)));
    for (rank, record) in users {
        header.add_users_record(db, record, rank, target);
    }
    (include_str!("header.h").split('@'))
        .map(|part| match part {
            "SCHEDULES" => format!(
                "#define KERNTUNE_TARGET {}\n\n{}",
                quoted(&target.to_string()),
                header.schedules()
            ),
            "ARITHMETIC" => ARITHMETIC_IN_C.to_owned(),
            "ENTRIES" => header.entries(),
            code => code.to_owned(),
        })
        .collect()
}

/// Distinct items, numbered in the order in which they came.
struct Numbered<T> {
    items: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            numbers: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

#[derive(Default)]
struct Header {
    /// Each with its rule.
    schedules: Numbered<(String, Schedule)>,
    /// The bodies of the functions that check conditions.
    checks: Numbered<String>,
    arrays: Numbered<(&'static str, String)>,
    entries: Numbered<String>,
}

impl Header {
    fn add_answer(&mut self, db: &Db, workload: &Workload, target: &Target) {
        let found = db.lookup_checked(workload, target, None);
        let kind = match (found.kind(), workload.is_range()) {
            (Match::Exact, true) => Match::Range,
            (kind, false) if db.space(workload, target).is_some() => kind,
            _ => return,
        };
        let schedule = self
            .schedules
            .number((workload.rule().to_owned(), found.schedule().clone()));
        let kind = kind.to_string().to_uppercase();
        for line in [&workload.to_string(), workload.key()] {
            let start = self.entry_start(&Pattern::new(line));
            self.entries.number(format!(
                "{start}, NULL, KERNTUNE_{kind}, {schedule}, NULL, -1, 0, -1, NULL"
            ));
        }
    }

    fn add_users_record(&mut self, db: &Db, record: &Record, rank: usize, target: &Target) {
        let Some(space) = record.space() else { return };
        let (workload, pattern) = (&record.workload, Pattern::new(record.workload.key()));
        let is_usable = space.validate(&record.schedule).is_ok()
            && !record.definition_changed(None, workload, db.folder());
        let penalty = penalty(&record.target, target).filter(|_| is_usable);
        let kind = match (is_usable && db.is_own(record, target), workload.is_range()) {
            (false, _) => "UNKNOWN",
            (true, false) => "EXACT",
            (true, true) => "RANGE",
        };
        let own = match penalty {
            Some(_) => self.choice(workload, &pattern, &space, &record.schedule),
            None => "-1, NULL".to_owned(),
        };
        let fallback = self.choice(workload, &pattern, &space, &intended_default(&space));
        let start = self.entry_start(&pattern);
        let position = self.array(
            "float",
            array(
                workload
                    .position()
                    .iter()
                    .map(|&at| format!("{:?}f", at as f32)),
            ),
        );
        let penalty = penalty.unwrap_or(-1.0);
        self.entries.number(format!(
            "{start}, {position}, KERNTUNE_{kind}, {own}, {penalty:?}f, {rank}, {fallback}"
        ));
    }

    /// A schedule's number, and the function that says where it is valid.
    fn choice(
        &mut self,
        workload: &Workload,
        pattern: &Pattern,
        space: &Space,
        schedule: &Schedule,
    ) -> String {
        let number = self
            .schedules
            .number((workload.rule().to_owned(), schedule.clone()));
        match conditions_in_c(space, schedule, &pattern.keys) {
            Some(body) => format!("{number}, kerntune_valid_{}_", self.checks.number(body)),
            None => format!("{number}, NULL"),
        }
    }

    fn entry_start(&mut self, pattern: &Pattern) -> String {
        let bounds = self.array(
            "double",
            array(pattern.bounds.iter().map(|bound| format!("{bound:?}"))),
        );
        format!("{}, {bounds}", quoted(&pattern.text))
    }

    fn array(&mut self, element: &'static str, items: String) -> String {
        format!("kerntune_array_{}_", self.arrays.number((element, items)))
    }

    fn schedules(&self) -> String {
        let mut all = String::from(
            "/* X(index, rule, line) for each distinct schedule. */\n#define KERNTUNE_SCHEDULES(X)",
        );
        let mut by_rule = BTreeMap::<_, String>::new();
        let mut lines = vec!["NULL".to_owned()];
        for (index, (rule, schedule)) in self.schedules.items.iter().enumerate() {
            let line = quoted(&schedule.to_string());
            all += &format!(" \\\n    X({index}, {}, {line})", quoted(rule));
            lines.push(line);
            let knobs: Vec<_> = schedule.iter().map(|(name, _)| identifier(name)).collect();
            let values = schedule
                .iter()
                .map(|(_, value)| format!(", {}", literal(value)));
            *by_rule.entry((identifier(rule), knobs)).or_default() +=
                &format!(" \\\n    X({index}{})", values.collect::<String>());
        }
        let mut text = format!(
            "#define KERNTUNE_SCHEDULE_COUNT {}\n\n{all}\n\n",
            self.schedules.items.len()
        );
        let mut repeats = HashMap::<_, usize>::new();
        for ((rule, knobs), rows) in &by_rule {
            // The schedules of one rule may have different knobs, and a macro's rows must agree.
            let repeat = *repeats
                .entry(rule)
                .and_modify(|count| *count += 1)
                .or_insert(1);
            let suffix = if repeat == 1 {
                String::new()
            } else {
                format!("_V{repeat}")
            };
            let parameters: String = knobs.iter().flat_map(|knob| [", ", knob]).collect();
            text += &format!(
                "/* X(index{parameters}) */\n#define KERNTUNE_SCHEDULES_{rule}{suffix}(X){rows}\n\n"
            );
        }
        text + &format!(
            "static const char *const kerntune_lines_[] = {{\n    {}\n}};\n",
            lines.join(",\n    ")
        )
    }

    fn entries(&self) -> String {
        let checks = self.checks.items.iter().enumerate();
        let checks = checks.map(|(at, body)| {
            format!("static inline int kerntune_valid_{at}_(const double *key) {{\n{body}}}\n\n")
        });
        let arrays = self.arrays.items.iter().enumerate();
        let arrays = arrays.map(|(at, (element, items))| {
            format!("static const {element} kerntune_array_{at}_[] = {items};\n")
        });
        let mut text: String = checks.chain(arrays).collect();
        text += "\nstatic const kerntune_entry_ kerntune_entries_[] = {\n";
        text.extend(
            self.entries
                .items
                .iter()
                .map(|entry| format!("    {{{entry}}},\n")),
        );
        text + "    {NULL, NULL, NULL, KERNTUNE_UNKNOWN, -1, NULL, -1, 0, -1, NULL}\n};\n"
    }
}
