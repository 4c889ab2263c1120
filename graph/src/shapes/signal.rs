//! The recurrent and spectral operators of speech models.

use super::call::Rule::{Many, One};
use super::call::{Call, Rules};
use super::tensor::{Int, Known, Tensor};
use crate::element::ElementType;

pub(super) const RULES: Rules = &[
    ("GRU LSTM RNN ms.DynamicQuantizeLSTM", Many(recurrent)),
    ("STFT", One(short_time_transform)),
    ("DFT", One(transform)),
    (
        "BlackmanWindow HammingWindow HannWindow",
        One(|call| made(call, vec![call.required_int("size", 0)?])),
    ),
    (
        "MelWeightMatrix",
        One(|call| {
            made(
                call,
                vec![
                    call.required_int("dft_length", 1)? / 2 + 1,
                    call.required_int("num_mel_bins", 0)?,
                ],
            )
        }),
    ),
];

fn made(call: Call, shape: Vec<Int>) -> Known<Tensor> {
    Tensor::new(
        call.element("output_datatype").unwrap_or(ElementType::F32),
        shape,
    )
}

fn recurrent(call: Call) -> Known<Vec<Tensor>> {
    let input = call.input(0)?;
    let &[first, second, _] = input.shape() else {
        return Err(call.fault("its input needs three axes"));
    };
    let hidden = match call.int("hidden_size", 0) {
        0 => call.input(2)?.extent(-1)?,
        stated => stated,
    };
    let directions = 1 + Int::from(call.text("direction") == "bidirectional");
    let (all, last) = if call.flag("layout") {
        (
            vec![first, second, directions, hidden],
            vec![first, directions, hidden],
        )
    } else {
        (
            vec![first, directions, second, hidden],
            vec![directions, second, hidden],
        )
    };
    [all, last.clone(), last]
        .into_iter()
        .map(|shape| Tensor::new(input.element, shape))
        .collect()
}

fn short_time_transform(call: Call) -> Known<Tensor> {
    let (signal, step) = (call.input(0)?, call.required_int("frame_step", 1)?);
    let frame = if call.has_input(2) {
        call.input(2)?.extent(0)?
    } else {
        call.required_int("frame_length", 3)?
    };
    if step < 1 || frame > signal.extent(1)? {
        return Err(call.fault("its frames don't fit the signal"));
    }
    let bins = if call.int("onesided", 1) != 0 {
        frame / 2 + 1
    } else {
        frame
    };
    Tensor::new(
        signal.element,
        vec![
            signal.extent(0)?,
            (signal.extent(1)? - frame) / step + 1,
            bins,
            2,
        ],
    )
}

fn transform(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    let axis = match call.ints("axis", 2)?.as_deref() {
        Some(&[axis]) => axis,
        // The default was the second axis, and is now the last but one.
        None if input.rank() == 3 => 1,
        _ => return Err(call.fault("it names no axis")),
    };
    let stated = call
        .has_input(1)
        .then(|| call.required_int("dft_length", 1))
        .transpose()?;
    let own = input.extent(axis)?;
    let (length, parts) = match (call.flag("onesided"), call.flag("inverse")) {
        (false, _) => (stated.unwrap_or(own), 2),
        (true, false) => (stated.unwrap_or(own) / 2 + 1, 2),
        (true, true) => (stated.unwrap_or(2 * (own - 1)), 1),
    };
    input.with_extent(axis, length)?.with_extent(-1, parts)
}
