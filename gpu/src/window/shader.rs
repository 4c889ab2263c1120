//! The shader of a band. A thread has a tile of outputs, in one vector of channels.
//!
//! Positions are unsigned. One in the padding before the input has wrapped around, and so fails the
//! same test as one past its end.

use kerntune_space::internal::op::{Axis, Fold};
use kerntune_space::internal::rules::gpu::Tiling;

use super::band::Band;
use super::epilogue;
use crate::step::{Constants, Grid, Step, even_piece};
use crate::wgsl::{self, each};

impl Band<'_> {
    pub(super) fn step(&self, limits: &wgpu::Limits) -> Step {
        let Tiling {
            workgroup,
            width,
            block_c,
            tile_h,
            tile_w,
        } = self.tiling;
        let vectors = self.vectors();
        let block = even_piece(vectors, block_c / width);
        let blocks = vectors.div_ceil(block);
        let (down, along) = (
            self.output_rows.len().div_ceil(tile_h),
            self.window.axes[1].output.div_ceil(tile_w),
        );
        let grid = Grid::new(
            (self.images * blocks * down * along * block).div_ceil(workgroup),
            limits,
        );
        let (functions, statements) = self.taps();
        // Channels change fastest, so loads are coalesced; then columns, so neighbours share a cache.
        let body = format!(
            "let thread = group * {workgroup}u + local;
            let tile = thread / {block}u;
            let plane = tile / {}u;
            image = plane / {blocks}u;
            channel = plane % {blocks}u * {block}u + thread % {block}u;
            if image >= {}u || channel >= {vectors}u {{ return; }}
            let row = {}u + tile / {along}u % {down}u * {tile_h}u;
            let column = tile % {along}u * {tile_w}u;
            top = first_y(row);
            left = first_x(column);
            {statements}",
            down * along,
            self.images,
            self.output_rows.start,
        );
        let source = [
            wgsl::preamble(width, ["f32", "Value"], Constants::Array),
            wgsl::written(0, "output", "Value"),
            wgsl::combine(self.window.fold == Fold::Max),
            // The thread's image, its vector of output channels, and where its first window starts.
            ["image", "channel", "top", "left"]
                .map(|name| format!("var<private> {name}: u32;\n"))
                .concat(),
            axis_functions("y", &self.window.axes[0], self.window.fold),
            axis_functions("x", &self.window.axes[1], self.window.fold),
            self.pixel_function(),
            self.store_function(),
            functions,
            wgsl::main(workgroup, grid, "", &body),
        ];
        Step {
            source: source.concat(),
            grid,
            input: self.input,
            constants: Constants::Array,
            written: vec![self.output],
        }
    }

    /// The function `pixel`: the thread's channels at a position, or the identity in the padding.
    /// It loads in either case, so that no branch keeps the loads apart. `is_inside` tells which.
    fn pixel_function(&self) -> String {
        let (width, channels, skip) = (self.tiling.width, self.window.channels, self.input.skip);
        let (rows, columns) = (self.input_rows.len(), self.window.axes[1].input);
        let value = match self.window.multiplier() {
            1 => format!(
                "vectors[{}u + at * {}u + channel]",
                skip / width,
                channels / width
            ),
            multiplier => {
                let element = |j| {
                    format!(
                        "scalars[{skip}u + at * {channels}u + (channel * {width}u + {j}u) / {multiplier}u]"
                    )
                };
                format!("Value({})", each(width, ", ", element))
            }
        };
        format!(
            "fn is_inside(y: u32, x: u32) -> bool {{ return (y - {first}u < {rows}u) & (x < {columns}u); }}
            fn pixel(y: u32, x: u32) -> Value {{
                let bound = y - {first}u;
                let at = (image * {rows}u + min(bound, {}u)) * {columns}u + min(x, {}u);
                return select(identity(), {value}, is_inside(y, x));
            }}\n",
            rows - 1,
            columns - 1,
            first = self.input_rows.start,
        )
    }

    /// The function `store`, which finishes one output unless the tile has passed the band's edge.
    fn store_function(&self) -> String {
        let (vectors, columns) = (self.vectors(), self.window.axes[1].output);
        let mut functions = String::new();
        let finished = match self.window.fold {
            Fold::Max => "sum".to_owned(),
            Fold::Avg { .. } => "quotient(sum, f32(divisor_y(row) * divisor_x(column)))".to_owned(),
            Fold::Depthwise(conv) => {
                functions = epilogue::function(conv.epilogue);
                let bias = self.window.taps() * vectors;
                format!("epilogue(sum + constants[{bias}u + channel])")
            }
        };
        format!(
            "{functions}fn store(row: u32, column: u32, sum: Value) {{
                if row < {}u && column < {columns}u {{
                    let at = (image * {}u + row - {}u) * {columns}u + column;
                    output[{}u + at * {vectors}u + channel] = {finished};
                }}
            }}\n",
            self.output_rows.end,
            self.output_rows.len(),
            self.output_rows.start,
            self.output.skip / self.tiling.width
        )
    }
}

/// For an output along one axis: `first_…`, the position of its first tap; `taps_…`, their number;
/// and `divisor_…`, those that count in an average.
fn axis_functions(name: &str, axis: &Axis, fold: Fold) -> String {
    let Axis {
        input,
        output,
        kernel,
        stride,
        dilation,
        before,
        after,
    } = *axis;
    let (first, taps, divisor) = if stride == 0 {
        let taps = format!(
            "((at + 1u) * {input}u + {}u) / {output}u - first_{name}(at)",
            output - 1
        );
        (format!("at * {input}u / {output}u"), taps.clone(), taps)
    } else {
        // The taps before a position, which is counted from the start of the padding.
        let below = |end: usize| {
            format!(
                "min(({end}u - min(at * {stride}u, {end}u) + {}u) / {dilation}u, {kernel}u)",
                dilation - 1
            )
        };
        let divisor = match fold {
            Fold::Avg {
                count_include_pad: true,
            } => below(before + input + after),
            _ => format!("{} - {}", below(before + input), below(before)),
        };
        (
            format!("at * {stride}u - {before}u"),
            format!("{kernel}u"),
            divisor,
        )
    };
    [("first", first), ("taps", taps), ("divisor", divisor)]
        .map(|(function, value)| {
            format!("fn {function}_{name}(at: u32) -> u32 {{ return {value}; }}\n")
        })
        .concat()
}
