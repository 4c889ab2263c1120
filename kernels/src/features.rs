//! The cargo features as constants. What stands behind a false one is not compiled.

pub(crate) const DENSE: bool = cfg!(feature = "dense");
pub(crate) const DEPTHWISE: bool = cfg!(feature = "depthwise");
pub(crate) const POOL: bool = cfg!(feature = "pool");
pub(crate) const REDUCE: bool = cfg!(feature = "reduce");
pub(crate) const NARROW: bool = cfg!(feature = "narrow");
