//! What an adapter offers to shaders beyond WebGPU's guarantees, as separate facts.

/// The optional features of an adapter, and what its compiler is known to do.
///
/// Packed dot products are no fact: every shader may use them, and wgpu spells them out where a
/// driver has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// Its subgroups, if shaders can use them.
    pub subgroups: Option<Subgroups>,
    /// Whether WGSL has the type `f16`.
    pub f16: bool,
    /// Whether it has `u64`.
    pub u64: bool,
    /// Whether it has `f64`, and `u64` for its bits.
    pub f64: bool,
    /// The shapes of the cooperative matrices that multiply `f16` and sum in `f32`.
    pub matrix_shapes: MatrixShapes,
    /// Whether a conversion to `f16` gives the nearest value. WGSL allows either neighbour.
    pub rounds_to_nearest: bool,
    /// Whether `fma` rounds once. WGSL allows twice.
    pub fuses_fma: bool,
    /// Whether a thread has only 128 registers, which the largest tiles would spill.
    pub has_few_registers: bool,
    /// Whether the shaders run on the host's own processor.
    pub is_software: bool,
    /// Whether a browser compiles them, which holds WGSL to the standard where naga does not.
    pub is_browser: bool,
}

impl Features {
    /// WebGPU's guarantees.
    pub const NONE: Self = Self {
        subgroups: None,
        f16: false,
        u64: false,
        f64: false,
        matrix_shapes: MatrixShapes::NONE,
        rounds_to_nearest: false,
        fuses_fma: false,
        has_few_registers: false,
        is_software: false,
        is_browser: false,
    };

    /// The largest cooperative matrices that the shaders can use. WGSL names only square ones.
    pub fn matrices(&self) -> Option<Matrices> {
        let subgroups = self.subgroups.filter(|_| self.f16)?;
        let Subgroups { expected, max, .. } = subgroups;
        // The smallest workgroup has four subgroups, and must hold a whole one of any size.
        let suits = |&size: &usize| {
            self.matrix_shapes.contains([size; 3])
                && (8..=4 * size).contains(&expected)
                && 4 * expected >= max
        };
        let size = [16, 8].into_iter().find(suits)?;
        Some(Matrices { size, subgroup: expected, varies: subgroups.varies() })
    }
}

/// The sizes that subgroups can have. WGSL cannot ask for one: a driver picks it for each shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subgroups {
    /// The smallest.
    pub min: usize,
    /// The largest.
    pub max: usize,
    /// The size that tiles are cut for. Another costs time, and changes no answer.
    pub expected: usize,
}

impl Subgroups {
    /// Whether shaders must read the size, since the driver does not promise the expected one.
    pub fn varies(self) -> bool {
        [self.min, self.max] != [self.expected; 2]
    }
}

/// A set of shapes `[rows, columns, depth]`, whose sizes are 8 or 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShapes(u8);

impl MatrixShapes {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// The shapes, in order.
    pub fn iter(self) -> impl Iterator<Item = [usize; 3]> {
        (0..8).filter(move |bit| self.0 >> bit & 1 == 1).map(Self::shape)
    }

    fn contains(self, shape: [usize; 3]) -> bool {
        self.iter().any(|own| own == shape)
    }

    fn shape(bit: u8) -> [usize; 3] {
        [4, 2, 1].map(|axis| if bit & axis == 0 { 8 } else { 16 })
    }
}

/// Shapes with other sizes are left out.
impl FromIterator<[usize; 3]> for MatrixShapes {
    fn from_iter<I: IntoIterator<Item = [usize; 3]>>(shapes: I) -> Self {
        let bit_of = |shape| (0..8).find(|&bit| Self::shape(bit) == shape);
        Self(shapes.into_iter().filter_map(bit_of).fold(0, |bits, bit| bits | 1 << bit))
    }
}

/// Square cooperative matrices that multiply `f16` and sum in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    /// Their rows and columns: 8 or 16.
    pub size: usize,
    /// The threads that are expected to share one.
    pub subgroup: usize,
    /// Whether a shader may find another number.
    pub varies: bool,
}

impl Matrices {
    /// Whether fragments can be loaded only from arrays of their own scalars. So it is on Metal,
    /// which is where fragments of 8 meet subgroups that vary.
    pub(crate) fn lie_in_scalars(self) -> bool {
        self.varies && self.size == 8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrices(shapes: &[[usize; 3]], [min, max, expected]: [usize; 3]) -> Option<(usize, bool)> {
        let features = Features {
            subgroups: Some(Subgroups { min, max, expected }),
            f16: true,
            matrix_shapes: shapes.iter().copied().collect(),
            ..Features::NONE
        };
        features.matrices().map(|matrices| (matrices.size, matrices.varies))
    }

    #[test]
    fn the_largest_square_shape_that_suits_the_subgroups_is_used() {
        assert_eq!(matrices(&[[8; 3], [16, 8, 8], [16; 3]], [32, 32, 32]), Some((16, false)));
        assert_eq!(matrices(&[[16; 3]], [32, 64, 64]), Some((16, true)));
        assert_eq!(matrices(&[[8; 3]], [4, 64, 32]), Some((8, true)));
        assert_eq!(matrices(&[[8; 3]], [8, 8, 16]), Some((8, true)));
        assert_eq!(matrices(&[[8; 3]], [64, 64, 64]), None);
        assert_eq!(matrices(&[[16; 3]], [8, 128, 16]), None);
        assert_eq!(matrices(&[[8, 8, 16], [8, 16, 16], [32; 3]], [8, 32, 32]), None);
    }
}
