//! Takes a `Pad` of zeros into the convolution after it, as ONNX Runtime does before it asks a provider.

use std::borrow::Cow;

use crate::graph::{Attribute, Graph};
use crate::options::Options;
use crate::shapes::{self, Call, NO_INPUT};

pub(crate) fn with_padding_fused<'a>(graph: &'a Graph, options: &Options) -> Cow<'a, Graph> {
    if graph.nodes.iter().all(|node| node.op != "Pad") {
        return Cow::Borrowed(graph);
    }
    let (scope, readers) = (shapes::infer(graph, options), graph.readers());
    let call = |at: usize| Call {
        node: &graph.nodes[at],
        scope: &scope,
    };
    let (mut fused, mut is_kept) = (graph.clone(), vec![true; graph.nodes.len()]);
    for (at, node) in graph
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| node.op == "Pad")
    {
        if let ([input, ..], [output]) = (&node.inputs[..], &node.outputs[..])
            && let Some(&[Some(reader)]) = readers.get(output.as_str()).map(Vec::as_slice)
            && graph.nodes[reader].inputs.first() == Some(output)
            && let Some(pads) = summed_pads(call(at), call(reader))
        {
            let convolution = &mut fused.nodes[reader];
            convolution.inputs[0] = input.clone();
            convolution.attributes.remove("auto_pad");
            convolution
                .attributes
                .insert("pads".into(), Attribute::Ints(pads));
            is_kept[at] = false;
        }
    }
    let mut is_kept = is_kept.into_iter();
    fused.nodes.retain(|_| is_kept.next() == Some(true));
    Cow::Owned(fused)
}

fn summed_pads(pad: Call, convolution: Call) -> Option<Vec<i64>> {
    let value = pad.floats("value", 2).ok()?.unwrap_or_default();
    let pads = pad.floats("pads", 1).ok()??;
    let rank = convolution.input(1).ok()?.rank();
    let fits = convolution.node.op == "Conv"
        && !convolution.text("auto_pad").starts_with("SAME")
        && matches!(pad.text("mode"), "" | "constant")
        && !pad.has_input(3)
        && value.iter().all(|&value| value == 0.0)
        && rank > 2
        && pads.len() == 2 * rank
        && (pads.iter().enumerate()).all(|(at, &pad)| pad == 0.0 || pad > 0.0 && at % rank >= 2);
    let spatial = (pads.iter().enumerate()).filter(|(at, _)| fits && at % rank >= 2);
    let own = match convolution.text("auto_pad") {
        "VALID" => Vec::new(),
        _ => convolution
            .floats("pads", NO_INPUT)
            .ok()?
            .unwrap_or_default(),
    };
    let sums =
        (spatial.enumerate()).map(|(at, (_, pad))| (pad + own.get(at).unwrap_or(&0.0)) as i64);
    fits.then(|| sums.collect())
}
