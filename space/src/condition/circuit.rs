//! A space's conditions as a flat list of gates, evaluated all at once or a knob at a time.

use std::sync::Arc;

use super::function::Unary;
use super::operator::Operator;
use super::scalar::Scalar;
use super::table::Table;

/// A gate's number is also that of the wire that holds its result. It reads only earlier wires.
pub(super) enum Gate {
    Constant(Scalar),
    /// A scalar for each of a knob's values.
    Input {
        knob: usize,
        table: Arc<Table>,
    },
    Unary(Unary, usize),
    Binary(Operator, [usize; 2]),
    Choice([usize; 3]),
}

impl Gate {
    fn operands(&self) -> &[usize] {
        match self {
            Gate::Constant(_) | Gate::Input { .. } => &[],
            Gate::Unary(_, wire) => std::slice::from_ref(wire),
            Gate::Binary(_, wires) => wires,
            Gate::Choice(wires) => wires,
        }
    }

    #[inline]
    fn output(&self, wires: &[Scalar], position: impl Fn(usize) -> u32) -> Scalar {
        match *self {
            Gate::Constant(scalar) => scalar,
            Gate::Input { knob, ref table } => table[position(knob) as usize],
            Gate::Unary(unary, wire) => unary.apply(wires[wire]),
            Gate::Binary(operator, [left, right]) => operator.apply(wires[left], wires[right]),
            Gate::Choice([test, then, other]) => wires[test].choose(wires[then], wires[other]),
        }
    }
}

#[derive(Default)]
pub(crate) struct Circuit {
    pub(super) gates: Vec<Gate>,
    /// The wires that must be true, each with the number of its condition.
    pub(super) checks: Vec<(usize, usize)>,
}

impl Circuit {
    /// Arithmetic on constants, such as `10**5`, becomes one.
    pub(super) fn add(&mut self, mut gate: Gate) -> usize {
        if let Gate::Binary(operator, [left, right]) = gate
            && let (Gate::Constant(a), Gate::Constant(b)) = (&self.gates[left], &self.gates[right])
            && let result @ (Scalar::Int(_) | Scalar::Float(_)) = operator.apply(*a, *b)
        {
            gate = Gate::Constant(result);
        }
        self.gates.push(gate);
        self.gates.len() - 1
    }

    pub(super) fn reduce(&mut self, operator: Operator, first: usize, rest: &[usize]) -> usize {
        rest.iter().fold(first, |left, &right| {
            self.add(Gate::Binary(operator, [left, right]))
        })
    }

    /// Each side of an `and` becomes a check of its own, so that it can fail early.
    pub(super) fn require(&mut self, wire: usize, condition: usize) {
        let mut pending = vec![wire];
        while let Some(wire) = pending.pop() {
            match self.gates[wire] {
                Gate::Binary(Operator::And, [left, right]) => pending.extend([right, left]),
                _ => self.checks.push((wire, condition)),
            }
        }
    }

    /// Whether a wire holds a word in every schedule.
    pub(super) fn is_word(&self, wire: usize) -> bool {
        self.is_always(wire, |scalar| matches!(scalar, Scalar::Word(_)))
    }

    /// Whether a wire is a constant or a knob that is never negative.
    pub(super) fn is_natural(&self, wire: usize) -> bool {
        self.is_always(wire, |scalar| matches!(scalar, Scalar::Int(0..)))
    }

    fn is_always(&self, wire: usize, holds: fn(&Scalar) -> bool) -> bool {
        match &self.gates[wire] {
            Gate::Constant(scalar) => holds(scalar),
            Gate::Input { table, .. } => !table.is_empty() && table.iter().all(holds),
            _ => false,
        }
    }

    /// The number of the first condition that a point breaks.
    pub(crate) fn broken(&self, point: &[u32]) -> Option<usize> {
        let mut wires = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            wires.push(gate.output(&wires, |knob| point[knob]));
        }
        let fails = |(wire, _): &&(usize, usize)| wires[*wire].truth() != Some(true);
        self.checks
            .iter()
            .find(fails)
            .map(|(_, condition)| *condition)
    }

    /// The knobs in the order in which the conditions name them, which keeps related ones close.
    /// Those that no condition names come last.
    pub(crate) fn natural_order(&self, knobs: usize) -> Vec<usize> {
        let named = self.gates.iter().filter_map(|gate| match gate {
            Gate::Input { knob, .. } => Some(*knob),
            _ => None,
        });
        let mut seen = vec![false; knobs];
        named
            .chain(0..knobs)
            .filter(|&knob| !std::mem::replace(&mut seen[knob], true))
            .collect()
    }

    /// Prepares to set the knobs one at a time, in this order.
    pub(crate) fn stages(&self, order: &[usize]) -> Stages<'_> {
        let mut stage_of_knob = vec![0; order.len()];
        for (stage, &knob) in order.iter().enumerate() {
            stage_of_knob[knob] = stage;
        }
        let mut stages: Vec<Stage> = order.iter().map(|_| Stage::default()).collect();
        let mut wires = Vec::with_capacity(self.gates.len());
        // The stage that sets each wire and the last that reads it. No stage sets a constant.
        let mut spans: Vec<Option<(usize, usize)>> = Vec::with_capacity(self.gates.len());
        let needed = self.needed();
        for (wire, gate) in self.gates.iter().enumerate() {
            wires.push(gate.output(&wires, |_| 0));
            let stage = match gate {
                _ if !needed[wire] => None,
                Gate::Input { knob, .. } => Some(stage_of_knob[*knob]),
                _ => gate
                    .operands()
                    .iter()
                    .filter_map(|&operand| Some(spans[operand]?.0))
                    .max(),
            };
            spans.push(stage.map(|stage| (stage, stage)));
            let Some(stage) = stage else { continue };
            stages[stage].gates.push((wire, gate));
            for &operand in gate.operands() {
                spans[operand] = spans[operand].map(|(set, read)| (set, read.max(stage)));
            }
        }
        for &(wire, _) in &self.checks {
            if let Some(stage) = stages.get_mut(spans[wire].map_or(0, |(set, _)| set)) {
                stage.checks.push(wire);
            }
        }
        for (wire, span) in spans.iter().enumerate() {
            let Some((set, read)) = *span else { continue };
            stages[set + 1..=read]
                .iter_mut()
                .for_each(|stage| stage.carried.push(wire));
        }
        Stages { stages, wires }
    }

    /// Which wires the checks depend on. An `and` that was split is not among them.
    fn needed(&self) -> Vec<bool> {
        let mut needed = vec![false; self.gates.len()];
        self.checks
            .iter()
            .for_each(|&(wire, _)| needed[wire] = true);
        for (wire, gate) in self.gates.iter().enumerate().rev() {
            if needed[wire] {
                gate.operands()
                    .iter()
                    .for_each(|&operand| needed[operand] = true);
            }
        }
        needed
    }
}

/// A circuit that is being evaluated a knob at a time.
pub(crate) struct Stages<'a> {
    stages: Vec<Stage<'a>>,
    wires: Vec<Scalar>,
}

#[derive(Default)]
struct Stage<'a> {
    /// The gates whose last knob is this stage's.
    gates: Vec<(usize, &'a Gate)>,
    checks: Vec<usize>,
    /// The wires of earlier stages that this or a later one reads.
    carried: Vec<usize>,
}

impl Stages<'_> {
    /// Sets a stage's knob, after those before it. Returns whether the conditions can still hold.
    #[inline]
    pub(crate) fn set(&mut self, stage: usize, position: u32) -> bool {
        let stage = &self.stages[stage];
        for &(wire, gate) in &stage.gates {
            self.wires[wire] = gate.output(&self.wires, |_| position);
        }
        stage
            .checks
            .iter()
            .all(|&wire| self.wires[wire].truth() == Some(true))
    }

    /// All that the stages from this one on know of the earlier knobs, such as a partial sum.
    /// Prefixes with the same state have the same valid endings.
    pub(crate) fn state(&self, stage: usize) -> (usize, Vec<Scalar>) {
        (
            stage,
            self.stages[stage]
                .carried
                .iter()
                .map(|&wire| self.wires[wire])
                .collect(),
        )
    }

    /// About how long [`set`](Self::set) takes, in gates.
    pub(crate) fn work(&self, stage: usize) -> usize {
        1 + self.stages[stage].gates.len()
    }
}
