//! How a thread loads its terms: always whole, aligned vectors, and with no branch, so that the
//! loads of a step are all in flight at once. What a vector holds beyond a sum's terms is masked.

use kerntune_space::Dtype;

use super::pass::{ADD, Pass};
use crate::wgsl::{component, each, tree, vector};

impl Pass {
    /// The 32-bit words of a load.
    pub(super) fn words(&self) -> usize {
        (self.launch.width * self.sums.dtype.bytes()).div_ceil(4)
    }

    /// The number of whole vectors in the binding, and the elements after them.
    fn extent(&self) -> (usize, usize) {
        let len = self.input.skip + self.sums.kept() * self.sums.count();
        (len / self.launch.width, len % self.launch.width)
    }

    /// The functions `element`, which reads one, and `load`, which reads a vector.
    pub(super) fn load_functions(&self) -> String {
        let (width, words) = (self.launch.width, self.words());
        let add = if self.adds {
            format!(" + constants[{ADD}]")
        } else {
            String::new()
        };
        let is_half = self.sums.dtype == Dtype::F16;
        let element = match is_half {
            true => "unpack2x16float(scalars[at / 2u] >> (at % 2u * 16u)).x",
            false => "bitcast<f32>(scalars[at])",
        };
        let body = if width == 1 {
            "return Loaded(element(at));".to_owned()
        } else {
            let elements = each(width, ", ", |j| match is_half {
                true => format!(
                    "unpack2x16float(words{}){}{add}",
                    component(words, j / 2),
                    component(2, j % 2)
                ),
                false => format!("bitcast<f32>(words{}){add}", component(words, j)),
            });
            format!(
                "let words: {} = vectors[at];\nreturn Loaded({elements});",
                vector(words, "u32")
            )
        };
        format!(
            "alias Loaded = array<f32, {width}>;
            fn element(at: u32) -> f32 {{ return {element}{add}; }}
            fn load(at: u32) -> Loaded {{ {body} }}\n"
        )
    }

    /// The function `fetch`: the load of this number, of the slot that starts at `origin`.
    pub(super) fn fetch_function(&self) -> String {
        let (row, width, loads) = (self.sums.row(), self.launch.width, self.loads());
        let (item, mut live) = if loads.is_multiple_of(self.stride()) {
            ("number".to_owned(), "true".to_owned())
        } else {
            (
                format!("min(number, {}u)", loads - 1),
                format!("number < {loads}u"),
            )
        };
        let (which_row, within) = match self.row_loads() {
            _ if !row.reduced => ("item".to_owned(), "0u".to_owned()),
            all if all == loads => ("0u".to_owned(), "item".to_owned()),
            some => (format!("item / {some}u"), format!("item % {some}u")),
        };
        let (mut at, mut claim) = ("at".to_owned(), String::new());
        if !self.is_aligned() {
            let (whole, _) = self.extent();
            let is_mine = match row.reduced {
                true => format!("at * {width}u - start < {}u", row.extent),
                false => "true".to_owned(),
            };
            claim = format!("has_tail |= ({live}) & (at == {whole}u) & ({is_mine});");
            live = format!("({live}) & (at < {whole}u)");
            at = format!("min(at, {}u)", whole - 1);
        }
        // An element before the row's start wraps around, and so fails the same test as one past its end.
        let terms = self.terms(|j| match row.reduced && !self.is_aligned() {
            true => format!(
                "select(identity(), x[{j}], live & (at * {width}u + {j}u - start < {}u))",
                row.extent
            ),
            false => format!("select(identity(), x[{j}], live)"),
        });
        format!(
            "var<private> origin: u32;
            var<private> has_tail: bool;
            fn fetch(number: u32) -> Sums {{
                let item = {item};
                let start = origin + {};
                let at = start / {width}u + {within};
                let live = {live};
                {claim}
                let x = load({at});
                return {terms};
            }}\n",
            self.offset(true, &which_row)
        )
    }

    /// A statement that adds the elements after the binding's last whole vector, if this thread's
    /// loop came upon them. No load may read them, as the caller's buffer may end there.
    pub(super) fn tail_statement(&self) -> String {
        let (whole, rest) = self.extent();
        if rest == 0 {
            return String::new();
        }
        let terms = self.terms(|j| match j < rest {
            true => format!("element({}u)", whole * self.launch.width + j),
            false => "identity()".to_owned(),
        });
        format!("if has_tail {{ sum = join(sum, {terms}); }}")
    }

    /// What the elements of one load add to a slot.
    fn terms(&self, element: impl Fn(usize) -> String) -> String {
        let elements: Vec<_> = (0..self.launch.width).map(element).collect();
        match self.sums.row().reduced {
            true => format!("Sums({})", tree("combine", &elements)),
            false => format!("Sums({})", elements.join(", ")),
        }
    }
}
