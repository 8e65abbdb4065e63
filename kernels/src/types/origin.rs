//! Why a size may be another in the next run.

/// The free input axes that a size came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin(u8);

impl Origin {
    /// None: the size is taken as it is.
    pub const FIXED: Self = Self(0);
    /// The size varies, but in proportion to no input axis, as the length of a concatenation does.
    pub const IRREGULAR: Self = Self(1 << Self::MAX_FACTORS);
    /// How many different free sizes a trace tells apart.
    pub const MAX_FACTORS: usize = 7;

    /// Of a multiple of the free size with this number.
    pub fn multiple_of(factor: usize) -> Self {
        if factor < Self::MAX_FACTORS { Self(1 << factor) } else { Self::IRREGULAR }
    }

    /// Of the product of two sizes.
    pub fn times(self, other: Self) -> Self {
        let is_regular = (self.0 & other.0) == 0 && (self.0 | other.0) < Self::IRREGULAR.0;
        if is_regular { Self(self.0 | other.0) } else { Self::IRREGULAR }
    }

    /// The numbers of the free sizes that it is a multiple of.
    pub fn factors(self) -> impl Iterator<Item = usize> {
        (0..Self::MAX_FACTORS).filter(move |factor| self.0 >> factor & 1 == 1)
    }
}
