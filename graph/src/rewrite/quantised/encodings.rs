//! Reads scales and zero points, which must be constants.

use super::unit::{Channels, Finder};
use crate::constant::Constant;
use crate::element::ElementType;
use crate::encoding::Encoding;
use crate::graph::Attribute;

/// The most nodes between a constant and its use that are seen through.
const MOST_STEPS: usize = 4;

impl<'a> Finder<'a> {
    /// The values of a constant that has one for each channel, or one for all.
    pub(super) fn numbers(&self, name: &str, channels: Option<Channels>) -> Option<Vec<f64>> {
        let tensor = self
            .facts
            .scope
            .get(name)
            .filter(|_| self.facts.is_constant(name))?;
        let count = tensor.count();
        if count != 1 && Some(count) != channels.map(|channels| channels.count) {
            return None;
        }
        let read = || self.stored(name)?.read(|value| value).ok();
        let values = tensor.values().map(<[f64]>::to_vec).or_else(read)?;
        (values.len() == count as usize).then_some(values)
    }

    /// A file may keep a constant in a node, and pass it through others that a runtime will fold.
    fn stored(&self, name: &str) -> Option<&'a Constant> {
        let mut name = name;
        for _ in 0..MOST_STEPS {
            if let Some(constant) = self.facts.graph.constant(name) {
                return Some(constant);
            }
            let node = &self.facts.graph.nodes[self.facts.producer(name)?];
            name = match (node.op.as_str(), node.attributes.get("value")) {
                ("Constant", Some(Attribute::Tensor(constant))) => return Some(constant),
                ("Cast" | "Identity" | "Reshape", _) => node.inputs.first()?,
                _ => return None,
            };
        }
        None
    }

    /// That of `element`s, from the names of the scales and the zero points. No name stands for 1 and 0.
    pub(super) fn encoding(
        &self,
        element: ElementType,
        [scales, zeros]: [&str; 2],
        channels: Option<Channels>,
    ) -> Option<Encoding> {
        let list = |name: &str, element, usual| match name {
            "" => Some(vec![usual]),
            _ => self
                .numbers(name, channels)
                .filter(|_| self.facts.element(name) == Some(element)),
        };
        let scales = Vec::from_iter(
            list(scales, ElementType::F32, 1.0)?
                .into_iter()
                .map(|scale| scale as f32),
        );
        let zeros = list(zeros, element, 0.0)?
            .into_iter()
            .map(|zero| zero as i32)
            .collect();
        (scales.iter().all(|scale| scale.is_finite())).then_some(Encoding {
            element,
            scales,
            zeros,
        })
    }

    /// That of a tensor of bytes. Without `channels` it is one between nodes, whose order its scale must keep.
    pub(super) fn bytes(
        &self,
        tensor: &str,
        names: [&str; 2],
        channels: Option<Channels>,
    ) -> Option<Encoding> {
        let element = (self.facts.element(tensor)).or_else(|| self.facts.element(names[1]));
        let encoding = self.encoding(
            element.filter(|element| element.is_byte())?,
            names,
            channels,
        )?;
        (channels.is_some() || encoding.scale() >= f32::MIN_POSITIVE).then_some(encoding)
    }
}
