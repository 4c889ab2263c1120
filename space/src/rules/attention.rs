//! Scaled dot-product attention, on tensors whose heads lie side by side in each row.

use std::fmt;

use super::dense::{MOST_TERMS, MOST_VECTORS, Tile};
use super::reader::Reader;
use super::rule::{Rule, covering, default_threads, require_f32, thread_counts};
use crate::operator::Operator;
use crate::workload::keys::{Keys, Role, check_size};
use crate::{Dtype, Isa, Knob, Schedule, Space, Target, TensorSpec, WorkloadError};

/// The values of the knob `block`.
const BLOCKS: [usize; 4] = [12, 24, 48, 96];
/// The axes along which a mask varies: batch, heads, queries and keys.
const MASKS: [&str; 9] = ["none", "k", "qk", "hk", "hqk", "bk", "bqk", "bhk", "bhqk"];
/// The most elements of a head, whose product is summed in one go.
pub const MOST_HEAD_LEN: usize = 1024;

pub(crate) const RULES: &[Rule<Attention>] = &[Rule {
    name: "nn:attention",
    version: 1,
    keys: &[
        "shape",
        "dtype",
        "heads",
        "kv_heads",
        "value_size",
        "causal",
        "mask",
        "scale",
        "zero",
    ],
    read,
}];

/// softmax(scale · Q Kᵀ + mask) V, for each head.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    /// How many sequences there are.
    pub batch: usize,
    /// The length of each sequence of queries.
    pub queries: usize,
    /// And of keys and values.
    pub keys: usize,
    /// The heads of the queries.
    pub heads: usize,
    /// Those of the keys and values. Each serves a run of the queries' heads.
    pub kv_heads: usize,
    /// The elements of a head of a query or a key.
    pub head_len: usize,
    /// And of a value.
    pub value_len: usize,
    /// Whether query i sees only the keys up to i.
    pub causal: bool,
    /// If there is a mask: whether it varies by sequence, by head and by query.
    pub mask: Option<[bool; 3]>,
    /// What the products are multiplied by.
    pub scale: f32,
    /// Which queries get zeros.
    pub zero: Zero,
}

/// Which queries get zeros. Runtimes and exporters differ on those that may see no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zero {
    /// None, as under a plain softmax.
    None,
    /// Those with no score above the least float.
    Masked,
    /// Those whose softmax is NaN.
    Nan,
}

impl fmt::Display for Zero {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Masked => "masked",
            Self::Nan => "nan",
        })
    }
}

fn read(keys: &mut Keys<'_>) -> Result<Attention, WorkloadError> {
    require_f32(keys)?;
    let [batch, queries, key_count, width] = keys.shape()?[..] else {
        return Err(keys.refuse(
            "shape",
            "expected the batch, the queries, the keys and the width, as in 1x128x128x384",
        ));
    };
    if keys.has_range_at(3) {
        return Err(keys.refuse("shape", "the width can't be a range"));
    }
    if key_count > MOST_TERMS {
        return Err(keys.refuse("shape", format!("the limit is {MOST_TERMS} keys")));
    }
    let heads = keys.per_axis("heads", 1, Some(1), 1.0)?[0];
    if width % heads != 0 || width / heads > MOST_HEAD_LEN {
        return Err(keys.refuse(
            "heads",
            format!("it must divide the width of {width} into heads of at most {MOST_HEAD_LEN}"),
        ));
    }
    let kv_heads = keys.per_axis("kv_heads", 1, Some(heads), 1.0)?[0];
    if heads % kv_heads != 0 {
        return Err(keys.refuse("kv_heads", format!("it must divide the {heads} heads")));
    }
    let head_len = width / heads;
    let value_len = keys.per_axis("value_size", 1, Some(head_len), 1.0)?[0];
    let causal = keys.choice("causal", &[false, true], Role::Size)?;
    let mask = keys.choice("mask", &MASKS, Role::Neutral)?;
    let attention = Attention {
        batch,
        queries,
        keys: key_count,
        heads,
        kv_heads,
        head_len,
        value_len,
        causal,
        mask: (mask != MASKS[0]).then(|| ['b', 'h', 'q'].map(|axis| mask.contains(axis))),
        scale: keys.neutral_number("scale", (head_len as f64).sqrt().recip() as f32)?,
        zero: keys.choice(
            "zero",
            &[Zero::None, Zero::Masked, Zero::Nan],
            Role::Neutral,
        )?,
    };
    check_size("output", &[batch, queries.max(key_count), heads, value_len])?;
    check_size("scores", &[batch, heads, queries, key_count])?;
    Ok(attention)
}

impl Operator for Attention {
    fn input(&self) -> TensorSpec {
        TensorSpec::new(
            vec![self.batch, self.queries, self.heads * self.head_len],
            Dtype::F32,
        )
    }

    fn extra_inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        let spec = |len: usize| {
            TensorSpec::new(vec![self.batch, self.keys, self.kv_heads * len], Dtype::F32)
        };
        let mask = self.mask.map(|varies| {
            let extents = [self.batch, self.heads, self.queries]
                .into_iter()
                .zip(varies);
            let extents = extents.map(|(extent, varies)| if varies { extent } else { 1 });
            (
                "mask",
                TensorSpec::new(extents.chain([self.keys]).collect(), Dtype::F32),
            )
        });
        [
            ("keys", spec(self.head_len)),
            ("values", spec(self.value_len)),
        ]
        .into_iter()
        .chain(mask)
        .collect()
    }

    fn output(&self) -> TensorSpec {
        TensorSpec::new(
            vec![self.batch, self.queries, self.heads * self.value_len],
            Dtype::F32,
        )
    }

    fn operations(&self) -> f64 {
        let scores = (self.batch * self.heads * self.queries * self.keys) as f64;
        2.0 * scores * (self.head_len + self.value_len) as f64
    }

    fn space(&self, target: &Target, is_range: bool) -> Space {
        let isa = target.isa();
        // One tile serves the scores, whose vectors are keys, and the outputs.
        let tiles = (2..=MOST_VECTORS).map(|vectors| Tile::tallest(isa, vectors, 1));
        let tiles: Vec<Tile> = tiles
            .filter(|tile| tile.rows > 3)
            .map(|tile| Tile {
                rows: tile.rows.min(8),
                ..tile
            })
            .collect();
        let is_wide =
            matches!(isa, Isa::Avx512 | Isa::Neon) && self.value_len.div_ceil(isa.lanes()) >= 4;
        let tile = tiles
            .iter()
            .find(|tile| tile.vectors == if is_wide { 4 } else { 2 })
            .expect("every instruction set has it");
        let blocks = if is_range {
            &BLOCKS[..]
        } else {
            covering(&BLOCKS, self.queries)
        };
        let mut default = Schedule::default()
            .with("tile", tile.name().as_str())
            .with("block", blocks[1.min(blocks.len() - 1)]);
        let names: Vec<String> = tiles.iter().map(|tile| tile.name()).collect();
        let mut space = (Space::builder()
            .knob(Knob::new("tile", names.iter().map(String::as_str))))
        .knob(Knob::new("block", blocks.iter().copied()));
        if target.threads() > 1 {
            space = space.knob(Knob::new("threads", thread_counts(target)));
            default = default.with(
                "threads",
                default_threads(target, self.operations() / (2 * isa.lanes()) as f64),
            );
        }
        space
            .default_schedule(default)
            .build()
            .expect("the default is valid")
    }
}

/// The knobs of [`Attention`].
#[derive(Clone, Copy, Debug)]
pub struct AttentionSchedule {
    /// The register tile of both products.
    pub tile: Tile,
    /// The queries whose scores are held at once.
    pub block: usize,
    /// How many threads share the blocks of all the heads.
    pub threads: usize,
}

impl AttentionSchedule {
    /// Reads a schedule from an attention's space.
    pub fn of(schedule: &Schedule) -> Self {
        Reader::all(schedule, |knobs| {
            let [rows, vectors] = knobs.read("tile", |value| value.factors()?.try_into().ok());
            Self {
                tile: Tile {
                    rows,
                    vectors,
                    depth: 1,
                },
                block: knobs.size("block"),
                threads: knobs.threads(),
            }
        })
    }
}
