// The arithmetic and the conversions of f64, for adapters that also have u64.
//
// A float64 travels as vec2u, like a 64-bit integer, and is an f64 only within an operation. Vulkan
// promises no more for f64 than the precision of f32, so only sums and products are taken on trust.

const F64_SIGN = 0x8000000000000000lu;

// The leading bit of a significand, which is not stored.
const F64_UNIT = 0x10000000000000lu;

// Whatever computes with f64 comes to use this.
fn bits_f64(x: f64) -> u64 {
    enable wgpu_f64;
    return bitcast<u64>(x);
}

fn from_words_f64(words: vec2u) -> f64 {
    return bitcast<f64>(u64(words.x) | (u64(words.y) << 32u));
}

// The shift always gives 0. It keeps a compiler from merging two operations, so each is rounded.
fn to_words_f64(x: f64) -> vec2u {
    return vec2u(u32(bits_f64(x)) | (uniforms.workgroups >> 31u), u32(bits_f64(x) >> 32u));
}

fn opaque_f64(x: f64) -> f64 {
    return from_words_f64(to_words_f64(x));
}

fn infinity_f64() -> f64 {
    return from_words_f64(vec2u(0u, uniforms.infinity_bits | 0x700000u));
}

fn nan_f64() -> f64 {
    return from_words_f64(vec2u(0u, uniforms.infinity_bits | 0x780000u));
}

// Magnitudes are ordered as their bits are, also where a driver takes a subnormal number for 0.
fn magnitude_f64(x: f64) -> u64 {
    return bits_f64(x) & ~F64_SIGN;
}

fn isnan_f64(x: f64) -> bool {
    return magnitude_f64(x) > bits_f64(infinity_f64());
}

fn is_finite_f64(x: f64) -> bool {
    return magnitude_f64(x) < bits_f64(infinity_f64());
}

fn is_zero_f64(x: f64) -> bool {
    return magnitude_f64(x) == 0lu;
}

fn has_sign_f64(x: f64) -> bool {
    return bits_f64(x) >= F64_SIGN;
}

fn abs_f64(x: f64) -> f64 {
    return bitcast<f64>(magnitude_f64(x));
}

fn neg_f64(x: f64) -> f64 {
    return bitcast<f64>(bits_f64(x) ^ F64_SIGN);
}

fn signed_f64(magnitude: f64, is_negative: bool) -> f64 {
    return bitcast<f64>(magnitude_f64(magnitude) | (u64(is_negative) << 63u));
}

// A number that is ordered as x is. Both zeros have the same.
fn rank_f64(x: f64) -> u64 {
    return select(F64_SIGN + magnitude_f64(x), F64_SIGN - magnitude_f64(x), has_sign_f64(x));
}

fn equal_f64(a: f64, b: f64) -> bool {
    return (rank_f64(a) == rank_f64(b)) & !isnan_f64(a);
}

fn less_f64(a: f64, b: f64) -> bool {
    return (rank_f64(a) < rank_f64(b)) & !(isnan_f64(a) | isnan_f64(b));
}

fn lessequal_f64(a: f64, b: f64) -> bool {
    return (rank_f64(a) <= rank_f64(b)) & !(isnan_f64(a) | isnan_f64(b));
}

fn min_f64(a: f64, b: f64) -> f64 {
    return select(a, b, less_f64(b, a) | isnan_f64(b));
}

fn max_f64(a: f64, b: f64) -> f64 {
    return select(a, b, less_f64(a, b) | isnan_f64(b));
}

fn add_f64(a: f64, b: f64) -> f64 {
    return a + b;
}

// A compiler takes a number less itself for 0, even if it is infinite or NaN.
fn sub_f64(a: f64, b: f64) -> f64 {
    return a - opaque_f64(b);
}

fn mul_f64(a: f64, b: f64) -> f64 {
    return a * b;
}

fn exponent_f64(x: f64) -> i32 {
    return i32(magnitude_f64(x) >> 52u) - 1023;
}

fn trunc_f64(x: f64) -> f64 {
    let exponent = exponent_f64(x);
    let fraction = select((F64_UNIT - 1lu) >> u32(clamp(exponent, 0, 52)), ~F64_SIGN, exponent < 0);
    return bitcast<f64>(bits_f64(x) & ~fraction);
}

fn floor_f64(x: f64) -> f64 {
    let whole = trunc_f64(x);
    return select(whole, whole - 1.0, less_f64(x, whole));
}

fn ceil_f64(x: f64) -> f64 {
    return neg_f64(floor_f64(neg_f64(x)));
}

// From 2⁵² on there is no bit for a fraction, so the sum is rounded to a whole number.
fn round_f64(x: f64) -> f64 {
    let rounded = opaque_f64(abs_f64(x) + 0x1p52) - 0x1p52;
    return select(x, signed_f64(rounded, has_sign_f64(x)), exponent_f64(x) < 52);
}

// A magnitude as significand × 2^(exponent - 52), where the significand has 53 bits.
struct PartsF64 {
    significand: u64,
    exponent: i32,
}

// x is finite, and not 0.
fn parts_f64(x: f64) -> PartsF64 {
    let stored = bits_f64(x) & (F64_UNIT - 1lu);
    if exponent_f64(x) > -1023 {
        return PartsF64(stored | F64_UNIT, exponent_f64(x));
    }
    let shift = 52 - exponent_f64(f64_from_u64(stored));
    return PartsF64(stored << u32(shift), -1022 - shift);
}

// The significand as a number from 1 to 2.
fn mantissa_f64(parts: PartsF64) -> f64 {
    return bitcast<f64>(parts.significand | 0x3ff0000000000000lu);
}

// significand / 2^shift, rounded to the nearest whole number, ties to even. The shift is positive.
fn shift_rounded_f64(significand: u64, shift: i32) -> u64 {
    let by = u32(min(shift, 62));
    return (significand + (1lu << (by - 1u)) - 1lu + ((significand >> by) & 1lu)) >> by;
}

// x × 2^power, for a positive normal x.
fn scale_f64(x: f64, power: i32) -> f64 {
    let stored = bits_f64(x) & (F64_UNIT - 1lu);
    let biased = exponent_f64(x) + power + 1023;
    if biased <= 0 {
        return bitcast<f64>(shift_rounded_f64(stored | F64_UNIT, 1 - biased));
    }
    return select(bitcast<f64>(stored | (u64(biased) << 52u)), infinity_f64(), biased > 2046);
}

// a - x × y without rounding, where the two are close. See exact_rest.
fn exact_rest_f64(a: f64, x: f64, y: f64) -> f64 {
    if FMA_IS_FUSED {
        return fma(-x, y, a);
    }
    let x_high = bitcast<f64>(bits_f64(x) & ~0x7fffffflu);
    let y_high = bitcast<f64>(bits_f64(y) & ~0x7fffffflu);
    let x_low = opaque_f64(x - x_high);
    let y_low = opaque_f64(y - y_high);
    var rest = opaque_f64(a - x_high * y_high);
    rest = opaque_f64(rest - x_high * y_low);
    rest = opaque_f64(rest - x_low * y_high);
    return rest - x_low * y_low;
}

// a / b, where both are far from the ends of the range.
fn quotient_f64(a: f64, b: f64) -> f64 {
    let rough = opaque_f64(1.0 / b);
    let inverse = opaque_f64(rough + rough * opaque_f64(1.0 - b * rough));
    let estimate = opaque_f64(a * inverse);
    return opaque_f64(estimate + exact_rest_f64(a, estimate, b) * inverse);
}

fn div_f64(a: f64, b: f64) -> f64 {
    let overflows = !is_finite_f64(a) | is_zero_f64(b);
    let vanishes = !is_finite_f64(b) | is_zero_f64(a);
    if isnan_f64(a) | isnan_f64(b) | (overflows & vanishes) {
        return nan_f64();
    }
    var magnitude = select(0.0lf, infinity_f64(), overflows);
    if !(overflows | vanishes) {
        let dividend = parts_f64(a);
        let divisor = parts_f64(b);
        let quotient = quotient_f64(mantissa_f64(dividend), mantissa_f64(divisor));
        magnitude = scale_f64(quotient, dividend.exponent - divisor.exponent);
    }
    return signed_f64(magnitude, has_sign_f64(a) != has_sign_f64(b));
}

fn sqrt_f64(x: f64) -> f64 {
    if less_f64(x, 0.0) {
        return nan_f64();
    }
    if is_zero_f64(x) | !is_finite_f64(x) {
        return x;
    }
    let parts = parts_f64(x);
    let square = mantissa_f64(parts) * f64(1 + (parts.exponent & 1));
    var root = opaque_f64(sqrt(square));
    let slope = opaque_f64(0.5 / root);
    root = opaque_f64(root + exact_rest_f64(square, root, root) * slope);
    root = opaque_f64(root + exact_rest_f64(square, root, root) * slope);
    return scale_f64(root, parts.exponent >> 1u);
}

// Long division of the significands, eleven bits a step.
fn rem_f64(a: f64, b: f64) -> f64 {
    if !is_finite_f64(a) | isnan_f64(b) | is_zero_f64(b) {
        return nan_f64();
    }
    if magnitude_f64(a) < magnitude_f64(b) {
        return a;
    }
    let dividend = parts_f64(a);
    let divisor = parts_f64(b);
    var rest = dividend.significand % divisor.significand;
    for (var shift = dividend.exponent - divisor.exponent; shift > 0; shift -= 11) {
        rest = (rest << u32(min(shift, 11))) % divisor.significand;
    }
    let magnitude = select(scale_f64(f64_from_u64(rest), divisor.exponent - 52), 0.0, rest == 0lu);
    return signed_f64(magnitude, has_sign_f64(a));
}

// Both terms are exact, so the sum is rounded once.
fn f64_from_u64(n: u64) -> f64 {
    return f64(u32(n >> 32u)) * 0x1p32 + f64(u32(n));
}

fn f64_from_unsigned(words: vec2u) -> f64 {
    return f64(words.y) * 0x1p32 + f64(words.x);
}

fn f64_from_signed(words: vec2u) -> f64 {
    return f64(i32(words.y)) * 0x1p32 + f64(words.x);
}

// A driver may take a subnormal f32 for 0.
fn f64_from_f32(x: f32) -> f64 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let small = signed_f64(f64(magnitude) * 0x1p-149, bitcast<i32>(x) < 0);
    return select(f64(x), small, magnitude < 0x800000u);
}

// Vulkan leaves it to the driver how a conversion rounds.
fn f32_from_f64(x: f64) -> f32 {
    let biased = exponent_f64(x) + 127;
    let significand = (bits_f64(x) & (F64_UNIT - 1lu)) | F64_UNIT;
    let rounded = u32(shift_rounded_f64(significand, 30 - min(biased, 1)));
    let finite = (u32(clamp(biased, 1, 255) - 1) << 23u) + rounded;
    let magnitude = min(finite, uniforms.infinity_bits) | (u32(isnan_f64(x)) << 22u);
    return bitcast<f32>(magnitude | (u32(has_sign_f64(x)) << 31u));
}

// The bits that f32 lacks are folded into its lowest, so that a narrower type is rounded only once.
fn sticky_f32_from_f64(x: f64) -> f32 {
    let excess = bits_f64(x) & 0x1ffffffflu;
    return f32_from_f64(bitcast<f64>((bits_f64(x) ^ excess) | (u64(excess != 0lu) << 29u)));
}

// The whole part of the magnitude, but at most `limit`. That of NaN is 0.
fn whole_f64(x: f64, limit: u64) -> u64 {
    let exponent = exponent_f64(x);
    if (exponent < 0) | isnan_f64(x) {
        return 0lu;
    }
    let whole = ((bits_f64(x) << 11u) | F64_SIGN) >> u32(63 - min(exponent, 63));
    return select(min(whole, limit), limit, exponent > 63);
}

// Truncates and saturates. A negative number wraps if the result is taken as unsigned.
fn integer_from_f64(x: f64, is_signed: bool) -> vec2u {
    let positive = whole_f64(x, ~0lu >> u32(is_signed));
    let bits = select(positive, 0lu - whole_f64(x, F64_SIGN), has_sign_f64(x));
    return vec2u(u32(bits), u32(bits >> 32u));
}
