//! Sequences of tensors, as which exporters write `chunk`, `unbind` and lists.

use super::call::Rule::One;
use super::call::{Call, Rules};
use super::index::{concat, parts};
use super::rearrange::viewed;
use super::tensor::{Int, Known, Tensor, axis_of};
use crate::element::ElementType;

/// Every sequence keeps its items, so a chain of insertions costs the square of this.
const MAX_ITEMS: usize = 64;

pub(super) const RULES: Rules = &[
    ("SequenceEmpty", One(|call| sequence(call, Vec::new()))),
    (
        "SequenceConstruct",
        One(|call| sequence(call, call.inputs()?.into_iter().cloned().collect())),
    ),
    ("SplitToSequence", One(split)),
    ("SequenceInsert", One(insert)),
    ("SequenceAt", One(item)),
    ("SequenceLength", One(length)),
    ("ConcatFromSequence", One(join)),
];

fn sequence(call: Call, items: Vec<Tensor>) -> Known<Tensor> {
    if items.len() > MAX_ITEMS || items.iter().any(|item| item.items.is_some()) {
        return Err(call.fault(&format!(
            "only flat sequences of up to {MAX_ITEMS} tensors are followed"
        )));
    }
    let mut sequence = Tensor::new(ElementType::default(), Vec::new())?;
    sequence.items = Some(items.into());
    Ok(sequence)
}

fn items<'a>(call: Call<'a>) -> Known<&'a [Tensor]> {
    (call.input(0)?.items.as_deref()).ok_or_else(|| call.fault("its input is not a sequence"))
}

fn split(call: Call) -> Known<Tensor> {
    let (input, along) = (call.input(0)?, call.int("axis", 0));
    let extent = input.extent(along)?;
    let sizes = match call.ints("split", 1)? {
        Some(sizes) if call.input(1)?.rank() > 0 => sizes,
        given => {
            let size = given
                .and_then(|size| size.first().copied())
                .unwrap_or(1)
                .max(1);
            let starts = (0..)
                .map(|part| part * size)
                .take_while(|&start| start < extent);
            // The last part of too long a sequence takes the rest, and is refused below.
            (starts.zip(0..=MAX_ITEMS))
                .map(|(start, part)| {
                    if part == MAX_ITEMS {
                        extent - start
                    } else {
                        size.min(extent - start)
                    }
                })
                .collect()
        }
    };
    let whole = sequence(call, parts(call, &sizes)?)?;
    if call.has_input(1) || call.int("keepdims", 1) != 0 {
        return Ok(whole);
    }
    let mut shape = input.shape().to_vec();
    shape.remove(axis_of(along, input.rank())?);
    let items = whole.items.iter().flat_map(|items| items.iter());
    sequence(
        call,
        items
            .map(|item| viewed(call, item, shape.clone()))
            .collect::<Known<_>>()?,
    )
}

fn insert(call: Call) -> Known<Tensor> {
    let mut items = items(call)?.to_vec();
    let end = items.len() as Int;
    let at = if call.has_input(2) {
        call.required_int("position", 2)?
    } else {
        end
    };
    let at = if at == end {
        items.len()
    } else {
        axis_of(at, items.len())?
    };
    items.insert(at, call.input(1)?.clone());
    sequence(call, items)
}

fn item(call: Call) -> Known<Tensor> {
    let items = items(call)?;
    let at = axis_of(call.required_int("position", 1)?, items.len());
    Ok(items[at.map_err(|_| call.fault("its position is outside the sequence"))?].clone())
}

fn length(call: Call) -> Known<Tensor> {
    let length = items(call)?.len() as f64;
    Ok(Tensor::new(ElementType::I64, Vec::new())?.with_each(|_| Some(length)))
}

fn join(call: Call) -> Known<Tensor> {
    let along = call.int("axis", 0);
    let part = |item: &Tensor| {
        let mut shape = item.shape().to_vec();
        if call.flag("new_axis") {
            shape.insert(axis_of(along, item.rank() + 1)?, 1);
        }
        viewed(call, item, shape)
    };
    let parts: Vec<_> = items(call)?.iter().map(part).collect::<Known<_>>()?;
    concat(call, &parts.iter().collect::<Vec<_>>(), along)
}
