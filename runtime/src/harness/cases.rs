//! The shapes that a kernel is tried on.

/// Gives the shape of each input from so many free sizes.
pub(super) struct ShapeRule {
    pub sizes: usize,
    pub shapes: Box<ShapeFunction>,
}

type ShapeFunction = dyn Fn(&[usize]) -> Vec<Vec<usize>>;

/// One run.
#[derive(Clone)]
pub(super) struct Case {
    /// The free sizes of the rule, or without one the shape that the inputs broadcast to.
    pub sizes: Vec<usize>,
    /// Without a rule, which input is broadcast, and how.
    thinned: Option<(usize, Thinning)>,
    /// Whether it is run in every setup, and not only in the plainest.
    pub is_key: bool,
}

#[derive(Clone, Copy)]
enum Thinning {
    Scalar,
    WithoutFirstAxis,
    /// This axis has size 1.
    Axis(usize),
    /// Its last axis has size 1, and so has the first of every other input.
    Crosswise,
}

/// Two sizes that share their bucket and their rest by four, and so all structure.
const SIMILAR: [usize; 2] = [19, 23];

impl Case {
    fn new(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self { sizes: sizes.into_iter().collect(), thinned: None, is_key: false }
    }

    /// The cases for so many `inputs`, the smallest first.
    pub fn all(rule: Option<&ShapeRule>, inputs: usize, broadcasts: bool) -> Vec<Self> {
        let mut cases = Self::of_sizes(rule.map_or(2, |rule| rule.sizes));
        if rule.is_none() {
            let ranks: [&[usize]; 5] = [&[], &[0], &[3], &[1031], &[2, 3, 5]];
            cases.extend(ranks.map(|shape| Self::new(shape.iter().copied())));
        }
        if rule.is_none() && broadcasts && inputs > 1 {
            use Thinning::{Axis, Crosswise, Scalar, WithoutFirstAxis};
            for input in 0..inputs {
                let thin = |way| Self { thinned: Some((input, way)), ..Self::new([2, 3, 5]) };
                cases.extend([Scalar, WithoutFirstAxis, Axis(1), Axis(2)].map(thin));
                cases.push(Self { is_key: true, ..thin(Crosswise) });
            }
        }
        cases.sort_by_key(|case| case.sizes.iter().map(|&size| size.max(1)).product::<usize>());
        cases
    }

    /// Two runs that must not need different shaders.
    pub fn similar(rule: Option<&ShapeRule>) -> [Self; 2] {
        SIMILAR.map(|size| Self::new(vec![size; rule.map_or(2, |rule| rule.sizes)]))
    }

    fn of_sizes(count: usize) -> Vec<Self> {
        let cycled = |sizes: &[usize]| Self::new(sizes.iter().copied().cycle().take(count));
        let mut cases = vec![cycled(&[1]), cycled(&[2, 3]), cycled(&[4, 8])];
        // The second has the buckets of the first, so its plan is a revision.
        let revised = [cycled(&[5, 7, 3]), cycled(&[7, 5, 3])];
        cases.extend(revised.map(|case| Self { is_key: true, ..case }));
        // 259 is more than a workgroup, and fills no quad.
        for (axis, size) in (0..count).flat_map(|axis| [(axis, 0), (axis, 1), (axis, 259)]) {
            let mut case = cycled(&[3, 2]);
            case.sizes[axis] = size;
            cases.push(Self { is_key: size == 259 && axis + 1 == count, ..case });
        }
        cases
    }

    /// The cases that are one step smaller, the boldest first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> {
        let steps = self.sizes.iter().enumerate().filter(|&(_, &size)| size > 1);
        let steps = steps.flat_map(|(axis, &size)| [1, size / 2, size - 1].map(|to| (axis, to)));
        steps.map(|(axis, size)| {
            let mut case = self.clone();
            case.sizes[axis] = size;
            case
        })
    }

    pub fn shapes(&self, rule: Option<&ShapeRule>, inputs: usize) -> Vec<Vec<usize>> {
        match rule {
            Some(rule) => (rule.shapes)(&self.sizes),
            None => (0..inputs).map(|input| self.shape_of(input)).collect(),
        }
    }

    fn shape_of(&self, input: usize) -> Vec<usize> {
        let mut shape = self.sizes.clone();
        match self.thinned {
            Some((thinned, Thinning::Crosswise)) => shape[if thinned == input { 2 } else { 0 }] = 1,
            Some((thinned, _)) if thinned != input => {}
            Some((_, Thinning::Scalar)) => shape.clear(),
            Some((_, Thinning::WithoutFirstAxis)) => _ = shape.remove(0),
            Some((_, Thinning::Axis(axis))) => shape[axis] = 1,
            None => {}
        }
        shape
    }
}
