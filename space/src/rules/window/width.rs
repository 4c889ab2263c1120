//! The kinds of vector that a window workload is offered, and the tiles of each.

use super::data_path::{DataPath, fills_lines, footprint, knows, planes};
use super::flat::{Flat, Lanes};
use super::tile::{Arithmetic, LONG, TILES, Tile, Unroll};
use crate::Isa;
use crate::op::Window;

/// The instruction set that runs vectors of this many bits on a target of `widest`.
pub(super) fn isa_of(bits: usize, widest: Isa) -> Isa {
    match (bits, widest) {
        (512, _) => Isa::Avx512,
        (256, _) => Isa::Avx2,
        (_, Isa::Neon) => Isa::Neon,
        _ => Isa::Baseline,
    }
}

/// The tile that a schedule names, as its place in [`TILES`].
pub(super) fn tile_index(
    window: &Window,
    isa: Isa,
    unroll: Unroll,
    extents: [usize; 3],
) -> Option<usize> {
    let listed = TILES.iter().flat_map(|tile| [*tile, tile.turned()]);
    let named = |tile: &Tile| tile.unroll == unroll && [tile.h, tile.w, tile.c] == extents;
    let tile = *known(window, isa, listed.filter(named)).first()?;
    TILES
        .iter()
        .position(|&listed| listed == tile || listed.turned() == tile)
}

/// One kind of vector, and the tiles that it offers.
pub(super) struct Width {
    pub(super) bits: usize,
    pub(super) path: DataPath,
    /// Where the lanes run along the columns, and not the channels.
    pub(super) flat: Option<Flat>,
    pub(super) tiles: Vec<Tile>,
}

/// Those of `tiles` that are compiled for this data path and know its windows.
fn known(window: &Window, isa: Isa, tiles: impl Iterator<Item = Tile>) -> Vec<Tile> {
    let (arithmetic, axes) = (DataPath::new(window, isa).arithmetic, window.three_axes());
    // A long row needs its inputs evenly spaced.
    let suits = |tile: &Tile| tile.kernel != LONG || window.block.is_none();
    let serves = |tile: &Tile| tile.serves(arithmetic, isa) && knows(tile, &axes) && suits(tile);
    let mut known: Vec<Tile> = tiles.filter(serves).collect();
    let spelled =
        |tile: &Tile| matches!(tile.unroll, Unroll::Row | Unroll::Column) && tile.kernel != LONG;
    if known.iter().any(spelled) {
        known.retain(|tile| tile.kernel != LONG);
    }
    known
}

/// A tile never wins against one that is as large and spells more out. Several vectors of channels at
/// once are another matter for a pooling, which mostly waits for memory. So are its long rows and its gliding
/// tile, which need much room in the first cache, and a convolution's tile of one output.
fn drop_outdone(
    tiles: &mut Vec<Tile>,
    arithmetic: Arithmetic,
    is_pixelwise: impl Fn(&Tile) -> bool,
) {
    let all = tiles.clone();
    tiles.retain(|tile| {
        let is_sure = |other: &Tile| match arithmetic.has_weights() {
            true => other.h * other.w > 1,
            false => other.kernel != LONG && !other.glides(),
        };
        let outdoes = |other: &Tile| {
            is_sure(other) && other.unroll < tile.unroll && other.h * other.w >= tile.w * tile.c
        };
        is_pixelwise(tile) && !arithmetic.has_weights() || !all.iter().any(outdoes)
    });
}

impl Width {
    fn new(window: &Window, isa: Isa) -> Self {
        let (path, axes) = (DataPath::new(window, isa), window.three_axes());
        let mut tiles = known(window, isa, TILES.iter().copied());
        // Only with its channels last does a staged block gain from several vectors at once.
        let has_runs =
            !path.stages_input || path.only_moves(window) && !path.arithmetic.has_weights();
        tiles.retain(|tile| {
            let [height, width] = footprint(tile, &axes);
            height <= axes[1].output
                && width <= axes[2].output
                && (tile.c == 1 || has_runs && tile.c * path.lanes <= planes(window).1)
        });
        // The tile of one vector takes up to four at once too.
        let has_few =
            has_runs && window.block.is_none() && (2..4).contains(&(planes(window).1 / path.lanes));
        drop_outdone(&mut tiles, path.arithmetic, |tile| {
            tile.c > 1 || has_few && (tile.unroll, tile.w) == (Unroll::None, 1)
        });
        Self {
            bits: 32 * isa.lanes(),
            path,
            flat: None,
            tiles,
        }
    }

    fn flat(window: &Window, isa: Isa) -> Option<Self> {
        let (flat, axes) = (Flat::new(window, isa)?, window.three_axes());
        let path = DataPath::new(window, isa);
        let mut tiles = known(window, isa, TILES.iter().map(|tile| tile.turned()));
        tiles.retain(|tile| match (path.arithmetic, tile.unroll) {
            _ if tile.c > 1 => false,
            (Arithmetic::Pool | Arithmetic::ByteSum, unroll) => {
                unroll == Unroll::None && tile.w == 1
            }
            (_, Unroll::Column) => footprint(tile, &axes)[0] <= axes[1].output,
            (_, Unroll::None) => tile.w == 1 || tile.w * flat.pixels <= axes[2].output,
            _ => false,
        });
        Some(Self {
            bits: 32 * isa.lanes(),
            path,
            flat: Some(flat),
            tiles,
        })
    }

    /// The widest vectors that the channels fill, and narrower ones where those can win. Last come the
    /// widest vectors of columns.
    pub(super) fn offered(window: &Window, widest: Isa) -> Vec<Self> {
        let bits = [512, 256, 128]
            .into_iter()
            .filter(|&bits| bits <= 32 * widest.lanes());
        let mut widths: Vec<Self> = bits
            .map(|bits| Self::new(window, isa_of(bits, widest)))
            .collect();
        let detours = |Self { path, .. }: &Self| {
            (path.stages_output, path.partial, path.dtype != window.dtype)
        };
        let fewest = widths.iter().map(detours).min();
        widths.retain(|width| Some(detours(width)) == fewest);
        let (first, channels) = (widths[0].path, planes(window).1);
        // Half as wide, fewer loads cross a cache line. That pays where loads outnumber arithmetic.
        let splits = !first.stages_input && !fills_lines(window);
        let loads = first.arithmetic == Arithmetic::Pool
            || first.arithmetic == Arithmetic::Conv
                && window.taps() <= 9
                && window.three_axes()[2].stride > 1;
        if channels < Isa::Baseline.lanes() {
            // Wide vectors would be mostly empty.
            widths.retain(|width| width.bits < 512);
        } else {
            widths.truncate(if splits && loads && widths[0].bits == 512 {
                2
            } else {
                1
            });
        }
        widths.extend(Self::flat(window, widest));
        widths
    }

    /// The value of the `lanes` knob.
    pub(super) fn lanes(&self) -> Lanes {
        if self.flat.is_some() {
            Lanes::Columns
        } else {
            Lanes::Channels
        }
    }

    /// The condition that names this width's tiles.
    pub(super) fn condition(&self, names_lanes: bool) -> String {
        let families = self
            .tiles
            .chunk_by(|a, b| (a.unroll, a.h, a.c) == (b.unroll, b.h, b.c));
        let families = families.map(|family| {
            let Tile { unroll, h, c, .. } = family[0];
            let widths: Vec<String> = family.iter().map(|tile| tile.w.to_string()).collect();
            format!(
                "unroll == '{}' and tile_h == {h} and tile_w in [{}] and tile_c == {c}",
                unroll.name(),
                widths.join(", ")
            )
        });
        let lanes = if names_lanes {
            format!("lanes != '{}' or ", self.lanes().name())
        } else {
            String::new()
        };
        format!(
            "{lanes}vector != {} or {}",
            self.bits,
            families.collect::<Vec<_>>().join(" or ")
        )
    }
}
