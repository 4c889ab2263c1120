//! A definition with its knobs worked out and its conditions compiled.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::builder::SpaceBuilder;
use super::diagram::{self, Diagram};
use super::error::SpaceError;
use crate::condition::{self, Circuit};
use crate::hint::hint;
use crate::knob::{Knob, MAX_KNOBS};
use crate::schedule::{Schedule, ScheduleError};

/// The bytes of diagrams that a process keeps. An older one is built again when it is needed.
const KEPT_BYTES: usize = 16 << 20;

/// A schedule as the position of each knob's value.
pub(super) type Point = Vec<u32>;

pub(super) struct Parts {
    pub(super) definition: SpaceBuilder,
    names: Arc<Vec<String>>,
    pub(super) circuit: Circuit,
    /// The valid points in order, where the definition lists them.
    pub(super) listed: Option<Vec<Point>>,
    pub(super) default: Schedule,
    pub(super) default_point: Point,
    /// `None` once it has proved too large.
    diagram: Mutex<Option<Weak<Diagram>>>,
    count: OnceLock<Option<u128>>,
}

impl Parts {
    /// The default is left to be found.
    pub(super) fn new(mut definition: SpaceBuilder) -> Result<Self, SpaceError> {
        if definition.knobs.len() > MAX_KNOBS {
            return Err(SpaceError::TooManyKnobs);
        }
        let mut names = HashSet::new();
        for knob in std::mem::take(&mut definition.knobs) {
            let name = knob.name().to_owned();
            if !names.insert(name.clone()) {
                let cause = "it is declared twice".into();
                return Err(SpaceError::Knob { name, cause });
            }
            definition.knobs.push(knob.resolve(&definition.constants)?);
        }
        let SpaceBuilder {
            knobs,
            conditions,
            constants,
            ..
        } = &definition;
        let mut parts = Parts {
            circuit: condition::compile(conditions, knobs, constants)
                .map_err(SpaceError::Condition)?,
            names: Arc::new(knobs.iter().map(|knob| knob.name().into()).collect()),
            default_point: vec![0; knobs.len()],
            default: Schedule::default(),
            definition,
            listed: None,
            diagram: Mutex::new(Some(Weak::new())),
            count: OnceLock::new(),
        };
        if let Some(only) = &parts.definition.only {
            let points = only.iter().map(|schedule| parts.point(schedule));
            let mut points: Vec<Point> = points
                .collect::<Result<_, _>>()
                .map_err(SpaceError::Schedule)?;
            points.retain(|point| parts.circuit.broken(point).is_none());
            points.sort_unstable();
            points.dedup();
            parts.listed = Some(points);
        }
        Ok(parts)
    }

    pub(super) fn knobs(&self) -> &[Knob] {
        &self.definition.knobs
    }

    pub(super) fn size(&self, knob: usize) -> u32 {
        self.knobs()[knob].values().len() as u32
    }

    fn sizes(&self) -> Vec<u32> {
        (0..self.knobs().len())
            .map(|knob| self.size(knob))
            .collect()
    }

    pub(super) fn diagram(&self) -> Option<Arc<Diagram>> {
        let mut slot = self.diagram.lock().unwrap_or_else(PoisonError::into_inner);
        slot.as_ref()?.upgrade().or_else(|| {
            let diagram = Diagram::new(&self.circuit, &self.sizes()).map(Arc::new);
            *slot = diagram.as_ref().map(Arc::downgrade);
            diagram.inspect(keep)
        })
    }

    /// What the conditions allow, whatever is listed.
    pub(super) fn quick_count(&self) -> Option<u128> {
        *self.count.get_or_init(|| self.diagram()?.count())
    }

    pub(super) fn slow_count(&self) -> u128 {
        match self.diagram() {
            Some(diagram) => diagram.count().unwrap_or(u128::MAX),
            None => diagram::count(&self.circuit, &self.sizes()),
        }
    }

    pub(super) fn schedule(&self, point: &[u32]) -> Schedule {
        let value = |(knob, &position): (&Knob, &u32)| knob.values()[position as usize].clone();
        Schedule {
            values: self.knobs().iter().zip(point).map(value).collect(),
            names: Arc::clone(&self.names),
        }
    }

    pub(super) fn point(&self, schedule: &Schedule) -> Result<Point, ScheduleError> {
        let mut point = self.default_point.clone();
        for (place, (name, value)) in schedule.iter().enumerate() {
            let index = self.knob_named(name, place)?;
            let knob = &self.knobs()[index];
            let position = knob
                .position(value)
                .ok_or_else(|| ScheduleError::UnknownValue {
                    knob: name.into(),
                    value: value.clone(),
                    allowed: knob.summary(),
                })?;
            point[index] = position as u32;
        }
        Ok(point)
    }

    /// Most schedules have their space's order, and so the knob at `likely`.
    fn knob_named(&self, name: &str, likely: usize) -> Result<usize, ScheduleError> {
        let names = || self.names.iter();
        let place =
            Some(likely).filter(|&place| self.names.get(place).is_some_and(|own| own == name));
        place
            .or_else(|| names().position(|own| own == name))
            .or_else(|| names().position(|own| own.eq_ignore_ascii_case(name)))
            .ok_or_else(|| ScheduleError::UnknownKnob {
                knob: name.into(),
                hint: hint(name, &names().map(String::as_str).collect::<Vec<_>>()),
            })
    }

    pub(super) fn is_listed(&self, point: &[u32]) -> bool {
        let lists = |listed: &Vec<Point>| listed.binary_search_by(|own| own[..].cmp(point)).is_ok();
        self.listed.as_ref().is_none_or(lists)
    }

    pub(super) fn is_valid(&self, point: &[u32]) -> bool {
        self.circuit.broken(point).is_none() && self.is_listed(point)
    }

    pub(super) fn check(&self, point: &[u32]) -> Result<(), ScheduleError> {
        match self.circuit.broken(point) {
            Some(condition) => Err(ScheduleError::Condition {
                schedule: self.schedule(point),
                condition: self.definition.conditions[condition].clone(),
            }),
            None if self.is_listed(point) => Ok(()),
            None => Err(ScheduleError::Unlisted(self.schedule(point))),
        }
    }
}

/// Holds on to a new diagram, and lets the oldest go. Were each space to keep its own, a run of a
/// thousand workloads would hold a thousand.
fn keep(diagram: &Arc<Diagram>) {
    static KEPT: Mutex<(VecDeque<Arc<Diagram>>, usize)> = Mutex::new((VecDeque::new(), 0));
    let (diagrams, bytes) = &mut *KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    *bytes += diagram.bytes();
    while *bytes > KEPT_BYTES
        && let Some(oldest) = diagrams.pop_front()
    {
        *bytes -= oldest.bytes();
    }
    diagrams.push_back(Arc::clone(diagram));
}
