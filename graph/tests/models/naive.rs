//! Computes a model's lines one element at a time, as ONNX defines them. Every tensor has four axes,
//! but for those between two reshapes.

use std::collections::HashMap;

#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Vec<f32>,
}

impl Array {
    pub(crate) fn from_fn(shape: &[usize], mut value: impl FnMut(&[usize]) -> f32) -> Self {
        let mut index = vec![0; shape.len()];
        let values = (0..shape.iter().product()).map(|mut flat: usize| {
            for (at, extent) in index.iter_mut().zip(shape).rev() {
                (*at, flat) = (flat % extent, flat / extent);
            }
            value(&index)
        });
        Self {
            values: values.collect(),
            shape: shape.to_vec(),
        }
    }

    /// An axis of extent 1 is broadcast.
    fn at(&self, index: &[usize]) -> f32 {
        self.values[index
            .iter()
            .zip(&self.shape)
            .fold(0, |flat, (at, extent)| flat * extent + at % extent)]
    }
}

type Fold<'a> = dyn Fn(f32, &[usize], [usize; 2], [usize; 2]) -> f32 + 'a;

/// Adds the outputs of a node's line to `tensors`. Lists of integers are there as floats.
pub(crate) fn compute(line: &str, tensors: &mut HashMap<String, Array>) {
    let words: Vec<&str> = line.split_whitespace().collect();
    let inputs: Vec<&Array> = words[1].split(',').map(|name| &tensors[name]).collect();
    let list = |name: &str, usual: usize| -> Vec<usize> {
        let text = words
            .iter()
            .find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        text.map_or(vec![usual; 4], |text| {
            text.split(',')
                .map(|number| number.parse().unwrap())
                .collect()
        })
    };
    let x = inputs[0];
    let (strides, pads) = (list("strides", 1), list("pads", 0));
    // Folds the taps of each window, given the output's index, a tap's and the input's.
    let slide = |channels, kernel: &[usize], start, fold: &Fold| {
        let extent = |axis: usize| {
            (x.shape[2 + axis] + pads[axis] + pads[2 + axis] - kernel[axis]) / strides[axis] + 1
        };
        Array::from_fn(&[x.shape[0], channels, extent(0), extent(1)], |index| {
            let place = |axis: usize, tap: usize| {
                (index[2 + axis] * strides[axis] + tap)
                    .checked_sub(pads[axis])
                    .filter(|&at| at < x.shape[2 + axis])
            };
            (0..kernel[0] * kernel[1])
                .map(|tap| [tap / kernel[1], tap % kernel[1]])
                .fold(start, |so_far, tap| {
                    place(0, tap[0])
                        .zip(place(1, tap[1]))
                        .map_or(so_far, |at| fold(so_far, index, tap, at.into()))
                })
        })
    };
    let sizes = |array: &Array| Vec::from_iter(array.values.iter().map(|&size| size as usize));
    let outputs = match words[0] {
        "Conv" => {
            let (w, depth) = (inputs[1], inputs[1].shape[1]);
            let filters = w.shape[0] / list("group", 1)[0];
            vec![slide(
                w.shape[0],
                &w.shape[2..],
                0.0,
                &|sum, index, [i, j], [row, column]| {
                    let term = |c| {
                        x.at(&[index[0], index[1] / filters * depth + c, row, column])
                            * w.at(&[index[1], c, i, j])
                    };
                    sum + (0..depth).map(term).sum::<f32>()
                },
            )]
        }
        "MaxPool" => vec![slide(
            x.shape[1],
            &list("kernel_shape", 1),
            f32::MIN,
            &|most, index, _, [row, column]| most.max(x.at(&[index[0], index[1], row, column])),
        )],
        "GlobalAveragePool" => {
            let planes = x.values.chunks(x.shape[2] * x.shape[3]);
            let values = planes
                .map(|plane| plane.iter().sum::<f32>() / plane.len() as f32)
                .collect();
            vec![Array {
                shape: vec![x.shape[0], x.shape[1], 1, 1],
                values,
            }]
        }
        "Add" => vec![Array::from_fn(&x.shape, |index| {
            x.at(index) + inputs[1].at(index)
        })],
        "Mul" => vec![Array::from_fn(&x.shape, |index| {
            x.at(index) * inputs[1].at(index)
        })],
        "Relu" => vec![Array::from_fn(&x.shape, |index| x.at(index).max(0.0))],
        "Reshape" => vec![Array {
            shape: sizes(inputs[1]),
            ..x.clone()
        }],
        "Transpose" => {
            let order = list("perm", 0);
            let shape: Vec<usize> = order.iter().map(|&axis| x.shape[axis]).collect();
            vec![Array::from_fn(&shape, |index| {
                let mut source = index.to_vec();
                order
                    .iter()
                    .zip(index)
                    .for_each(|(&axis, &at)| source[axis] = at);
                x.at(&source)
            })]
        }
        "Concat" => {
            let (axis, mut shape) = (list("axis", 1)[0], x.shape.clone());
            let sources: Vec<_> = inputs
                .iter()
                .flat_map(|&part| (0..part.shape[axis]).map(move |at| (part, at)))
                .collect();
            shape[axis] = sources.len();
            vec![Array::from_fn(&shape, |index| {
                let (mut source, (part, at)) = (index.to_vec(), sources[index[axis]]);
                source[axis] = at;
                part.at(&source)
            })]
        }
        "Split" => {
            let mut end = 0;
            let part = |size| {
                end += size;
                Array::from_fn(&[x.shape[0], size, x.shape[2], x.shape[3]], |i| {
                    x.at(&[i[0], end - size + i[1], i[2], i[3]])
                })
            };
            sizes(inputs[1]).into_iter().map(part).collect()
        }
        other => panic!("no definition of {other}"),
    };
    tensors.extend(words[2].split(',').map(str::to_owned).zip(outputs));
}
