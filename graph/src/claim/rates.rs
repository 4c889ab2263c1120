//! How long our 8-bit layers take beside ONNX Runtime's, by the instructions that each side has on this CPU.
//!
//! The figures for AMD's AVX2 are measured. The others follow from the instructions' throughput.

use kerntune_space::Isa;

/// What is saved between layers makes up for layers that take so many times as long: in a transformer, and among convolutions.
const MOST_TIME: [f64; 2] = [1.1, 1.25];
/// The runtime's multiply-adds that it costs to change the layout of a byte twice: with AVX2, and with a dot product.
const EDGE_COST: [f64; 2] = [60.0, 180.0];

#[derive(Clone, Copy, Debug)]
pub(super) enum Cpu {
    /// Neither AVX2 nor a dot product.
    Other,
    /// With the time of our products of bytes and of shorts, over that of the runtime's saturating ones.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        allow(dead_code, reason = "only x86 has it")
    )]
    Avx2([f64; 2]),
    DotProduct,
    /// Also AMX or Arm's `smmla`, which the runtime has for matrix products and we don't.
    Matrices,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Product,
    Convolution,
    /// A convolution that suits Winograd's algorithm.
    Winograd,
    /// The runtime has no fast kernel for it.
    ConvInteger,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layer {
    pub(super) form: Form,
    /// Those of its weights.
    pub(super) is_unsigned: bool,
    pub(super) is_symmetric: bool,
    /// Whether hardly any two of them could saturate AVX2's products of bytes.
    pub(super) is_small: bool,
    pub(super) multiply_adds: f64,
}

impl Cpu {
    pub(super) fn host() -> Self {
        match Isa::available().last() {
            Some(isa) if isa.has_dot_product() && has_matrices() => Self::Matrices,
            Some(isa) if isa.has_dot_product() => Self::DotProduct,
            #[cfg(target_arch = "x86_64")]
            Some(Isa::Avx2) => {
                let vendor = raw_cpuid::CpuId::new().get_vendor_info();
                // Intel's cores add on the ports that multiply, and shorts need twice the additions.
                match vendor.is_some_and(|vendor| vendor.as_str() == "AuthenticAMD") {
                    true => Self::Avx2([1.0, 1.2]),
                    false if is_x86_feature_detected!("avx512bw") => Self::Avx2([1.3, 2.0]),
                    false => Self::Avx2([1.0, 1.5]),
                }
            }
            _ => Self::Other,
        }
    }

    /// Whether a stretch with these layers is likely to be faster with us. `edges` counts the elements of
    /// the feature maps that it exchanges with the runtime's nodes.
    pub(super) fn gains_on(self, layers: &[Layer], edges: f64) -> bool {
        let edges = edges * EDGE_COST[usize::from(!matches!(self, Self::Avx2(_)))];
        let theirs = layers.iter().map(|layer| layer.multiply_adds);
        let ours = (layers.iter()).map(|layer| Some(self.time(layer)? * layer.multiply_adds));
        let ours: Option<f64> = ours.sum();
        let convolutions = layers.iter().filter(|layer| layer.form != Form::Product);
        let most = MOST_TIME[usize::from(convolutions.count() > 1)];
        layers.len() > 1 && ours.is_some_and(|ours| ours + edges <= most * theirs.sum::<f64>())
    }

    /// Ours over the runtime's.
    fn time(self, layer: &Layer) -> Option<f64> {
        Some(match (self, layer.form) {
            (Self::Other, _) => return None,
            (_, Form::ConvInteger) => 0.5,
            // The runtime multiplies unsigned weights as shorts too.
            (Self::Avx2([bytes, _]), _) if layer.is_unsigned => bytes,
            (Self::Avx2([_, shorts]), Form::Winograd) => shorts / 2.0,
            (Self::Avx2([bytes, _]), _) if layer.is_symmetric && layer.is_small => bytes,
            (Self::Avx2([_, shorts]), _) => shorts,
            (Self::Matrices, Form::Product) => 2.0,
            // With a zero point, we need shorts, as we do for Winograd's algorithm.
            (_, form) if !layer.is_symmetric && form != Form::Winograd => 2.0,
            _ => 1.0,
        })
    }
}

fn has_matrices() -> bool {
    #[cfg(target_arch = "x86_64")]
    return (raw_cpuid::CpuId::new().get_extended_feature_info())
        .is_some_and(|features| features.has_amx_int8());
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("i8mm");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    false
}

#[cfg(test)]
mod tests {
    use super::Form::{ConvInteger, Convolution, Product, Winograd};
    use super::*;

    #[test]
    fn each_cpu_leaves_what_the_runtime_has_better_instructions_for() {
        let cpus = [
            Cpu::Other,
            Cpu::Avx2([1.0, 1.2]),
            Cpu::Avx2([1.0, 1.5]),
            Cpu::DotProduct,
            Cpu::Matrices,
        ];
        for (forms, is_symmetric, taken) in [
            (&[Convolution][..], true, "-----"),
            (&[Convolution; 2], true, "-y-yy"),
            (&[Convolution; 2], false, "-y---"),
            (&[Convolution, Winograd, Product], true, "-yyy-"),
            (&[Product; 2], true, "---y-"),
            (&[ConvInteger; 2], false, "-yyyy"),
        ] {
            let layers = Vec::from_iter(forms.iter().map(|&form| Layer {
                form,
                is_unsigned: false,
                is_symmetric,
                is_small: false,
                multiply_adds: 1e6,
            }));
            let found = cpus.map(|cpu| if cpu.gains_on(&layers, 0.0) { 'y' } else { '-' });
            assert_eq!(String::from_iter(found), taken, "{forms:?}");
        }
    }
}
