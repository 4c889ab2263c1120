//! How a thread goes through the taps of its windows.

use std::collections::BTreeMap;

use kerntune_space::internal::op::{Axis, Fold};
use kerntune_space::internal::rules::gpu::{Tiling, is_unrolled};

use super::band::Band;
use crate::wgsl::{Gather, each};

/// The taps that a loop fetches at a time.
const UNROLL: usize = 8;

impl Band<'_> {
    /// The functions and the statements that compute and store the tile at `row` and `column`.
    pub(super) fn taps(&self) -> (String, String) {
        if is_unrolled(self.window) {
            (String::new(), self.unrolled())
        } else {
            self.looped()
        }
    }

    /// What `pixel`, which lies at `position`, adds to a window as this tap.
    fn term(&self, pixel: &str, position: &str, tap: &str) -> String {
        let product = match self.window.fold {
            Fold::Max | Fold::Avg { .. } => return pixel.to_owned(),
            Fold::Depthwise(_) => {
                format!("{pixel} * constants[{tap} * {}u + channel]", self.vectors())
            }
        };
        match self.masks_padding {
            true => format!("select(identity(), {product}, is_inside({position}))"),
            false => product,
        }
    }

    /// Loads each pixel under the tile once, for all the windows that hold it.
    fn unrolled(&self) -> String {
        let Tiling { tile_h, tile_w, .. } = self.tiling;
        let (rows, columns) = (&self.window.axes[0], &self.window.axes[1]);
        let mut statements = each(tile_h * tile_w, "", |output| {
            format!("var sum{output} = identity();\n")
        });
        let across = uses(columns, tile_w);
        for (y, by_rows) in uses(rows, tile_h) {
            for &x in across.keys() {
                statements += &format!("let at{y}_{x} = pixel(top + {y}u, left + {x}u);\n");
            }
            for (x, by_columns) in &across {
                for (row, tap_y) in &by_rows {
                    for (column, tap_x) in by_columns {
                        let term = self.term(
                            &format!("at{y}_{x}"),
                            &format!("top + {y}u, left + {x}u"),
                            &format!("{}u", tap_y * columns.kernel + tap_x),
                        );
                        let sum = format!("sum{}", row * tile_w + column);
                        statements += &format!("{sum} = combine({sum}, {term});\n");
                    }
                }
            }
        }
        statements
            + &each(tile_h * tile_w, "\n", |output| {
                format!(
                    "store(row + {}u, column + {}u, sum{output});",
                    output / tile_w,
                    output % tile_w
                )
            })
    }

    /// Goes through the longest window, and masks the taps that this one lacks.
    fn looped(&self) -> (String, String) {
        let (rows, columns) = (&self.window.axes[0], &self.window.axes[1]);
        let fetch = format!(
            "var<private> extent: vec2<u32>;
            fn fetch(number: u32) -> Value {{
                let tap = vec2(number / {kernel}u, number % {kernel}u);
                let y = top + tap.x * {}u;
                let x = left + tap.y * {}u;
                let term = {};
                return select(identity(), term, all(tap < extent));
            }}\n",
            rows.dilation,
            columns.dilation,
            self.term(
                "pixel(y, x)",
                "y, x",
                &format!("min(number, {}u)", self.window.taps())
            ),
            kernel = columns.kernel,
        );
        let unroll = UNROLL.min(self.window.taps());
        let gather = Gather {
            fetch: "fetch",
            nothing: "identity()",
            join: "combine",
            first: "0u",
            steps: self.window.taps().div_ceil(unroll),
            stride: unroll,
            unroll,
            gap: 1,
        };
        let statements = format!(
            "extent = vec2(taps_y(row), taps_x(column));\nvar sum: Value;\n{}\nstore(row, column, sum);",
            gather.statements()
        );
        (fetch, statements)
    }
}

/// For each position under a tile of `outputs`, the outputs that read it and as which tap.
fn uses(axis: &Axis, outputs: usize) -> BTreeMap<u32, Vec<(usize, usize)>> {
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    for output in 0..outputs {
        for tap in 0..axis.kernel {
            // Only a position of an output past the edge can wrap around.
            let position = (output * axis.stride + tap * axis.dilation) as u32;
            uses.entry(position).or_default().push((output, tap));
        }
    }
    uses
}
