// Functions of f32. WGSL lets a compiler assume that there is no NaN or infinity, and promises
// little accuracy for some built-ins, so these test bits and use their own series.

const F32_MAX = 0x1.fffffep+127f;

// Under fast math, as on Metal, a compiler drops an infinity or a NaN that it can see, and a test
// for one that it can recognise. So their bits come from a uniform.
fn infinity() -> f32 {
    return bitcast<f32>(uniforms.infinity_bits);
}

fn not_a_number() -> f32 {
    return bitcast<f32>(uniforms.infinity_bits | 0x400000u);
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > uniforms.infinity_bits;
}

fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) < uniforms.infinity_bits;
}

// `otherwise`, but NaN in each lane where x is not finite.
fn nan_unless_finite(x: vec4f, otherwise: vec4f) -> vec4f {
    let special = vec4u(uniforms.infinity_bits);
    let is_special = (bitcast<vec4u>(x) & special) == special;
    return bitcast<vec4f>(select(bitcast<vec4u>(otherwise), special | vec4u(0x400000u), is_special));
}

// With AVX-512, LLVM 19 can mix up the operands where it merges two words under one mask, and Mesa's
// software driver then clears the bits of x. `opaque` keeps it from seeing such a merge.
fn with_sign_of(magnitude: f32, x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(opaque(abs(magnitude))) | (bitcast<u32>(x) & 0x80000000u));
}

fn add_f32(a: f32, b: f32) -> f32 {
    return a + b;
}

fn equal_f32(a: f32, b: f32) -> bool {
    return (a == b) & !(is_nan(a) | is_nan(b));
}

fn less_f32(a: f32, b: f32) -> bool {
    return (a < b) & !(is_nan(a) | is_nan(b));
}

fn lessequal_f32(a: f32, b: f32) -> bool {
    return (a <= b) & !(is_nan(a) | is_nan(b));
}

fn min_f32(a: f32, b: f32) -> f32 {
    return select(min(a, b), not_a_number(), is_nan(a) | is_nan(b));
}

fn max_f32(a: f32, b: f32) -> f32 {
    return select(max(a, b), not_a_number(), is_nan(a) | is_nan(b));
}

// x, but hidden from a compiler that would cancel a correction by algebra. The shift always gives 0.
fn opaque(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | (uniforms.workgroups >> 31u));
}

// a - x × y without rounding, where the two are close. `fma` may round its product, so unless it
// is known not to, the factors are cut into halves of 12 bits, whose products are exact.
fn exact_rest(a: f32, x: f32, y: f32) -> f32 {
    if FMA_IS_FUSED {
        return fma(-x, y, a);
    }
    let high = bitcast<vec2f>(bitcast<vec2u>(vec2f(x, y)) & vec2u(0xfffff000u));
    let low = vec2f(opaque(x - high.x), opaque(y - high.y));
    var rest = opaque(a - high.x * high.y);
    rest = opaque(rest - high.x * low.y);
    rest = opaque(rest - low.x * high.y);
    return rest - low.x * low.y;
}

// The estimate, corrected if that leaves less of a rest, which at the ends of the range it may not.
fn nearer(estimate: f32, rest: f32, corrected: f32, corrected_rest: f32) -> f32 {
    return select(estimate, corrected, is_finite(corrected_rest) & (abs(corrected_rest) < abs(rest)));
}

// GPUs multiply by a rounded reciprocal. One correction makes an exact quotient exact, which
// matters to a Floor or a Cast that follows.
fn div_f32(a: f32, b: f32) -> f32 {
    let estimate = opaque(a / b);
    let rest = exact_rest(a, estimate, b);
    let corrected = opaque(estimate + rest / b);
    return nearer(estimate, rest, corrected, exact_rest(a, corrected, b));
}

// Like a quotient, a GPU's root is an estimate, even of a perfect square.
fn sqrt_f32(x: f32) -> f32 {
    let estimate = opaque(sqrt(x));
    let rest = exact_rest(x, estimate, estimate);
    let corrected = opaque(estimate + rest / (2.0 * estimate));
    return nearer(estimate, rest, corrected, exact_rest(x, corrected, corrected));
}

// Long division of the significands, eight bits a step: `a - b * trunc(a / b)` is not exact.
fn rem_f32(a: f32, b: f32) -> f32 {
    if !is_finite(a) || is_nan(b) || b == 0.0 {
        return not_a_number();
    }
    if abs(a) < abs(b) {
        return a;
    }
    let dividend = frexp(abs(a));
    let divisor = frexp(abs(b));
    let modulus = u32(divisor.fract * 0x1p24f);
    var rest = u32(dividend.fract * 0x1p24f) % modulus;
    for (var shift = dividend.exp - divisor.exp; shift > 0; shift -= 8) {
        rest = (rest << u32(min(shift, 8))) % modulus;
    }
    return with_sign_of(ldexp(f32(rest) * 0x1p-23f, divisor.exp - 1), a);
}

fn pow_f32(base: f32, exponent: f32) -> f32 {
    let is_whole = equal_f32(floor(exponent), exponent);
    if is_whole && abs(exponent) <= 64.0 {
        var power = 1.0;
        var factor = base;
        for (var bits = u32(abs(exponent)); bits != 0u; bits >>= 1u) {
            power = select(power, power * factor, (bits & 1u) != 0u);
            factor *= factor;
        }
        return select(power, div_f32(1.0, power), exponent < 0.0);
    }
    // From 2²⁴ on, every float is even.
    if equal_f32(base, 1.0) || (equal_f32(base, -1.0) && lessequal_f32(0x1p24f, abs(exponent))) {
        return 1.0;
    }
    if is_nan(base) || is_nan(exponent) || (base < 0.0 && is_finite(base) && !is_whole) {
        return not_a_number();
    }
    let magnitude = select(exp(exponent * log_f32(abs(base))), sqrt_f32(abs(base)), exponent == 0.5);
    let is_odd = is_whole && equal_f32(fract(exponent * 0.5), 0.5);
    return select(magnitude, with_sign_of(magnitude, base), is_odd);
}

// ln(1 + x) for small x, as 2 atanh(x / (2 + x)).
fn log1p_series(x: f32) -> f32 {
    let ratio = x / (2.0 + x);
    let s = ratio * ratio;
    return 2.0 * ratio * (1.0 + s * (1.0 / 3.0 + s * (1.0 / 5.0 + s * (1.0 / 7.0 + s * (1.0 / 9.0)))));
}

fn log_f32(x: f32) -> f32 {
    if is_nan(x) || x < 0.0 {
        return not_a_number();
    }
    if x == 0.0 {
        return -infinity();
    }
    return select(select(x, log(x), is_finite(x)), log1p_series(x - 1.0), abs(x - 1.0) < 0.3);
}

fn log1p_f32(x: f32) -> f32 {
    return select(log_f32(1.0 + x), log1p_series(x), less_f32(abs(x), 0.3));
}

// SwiftShader clamps the argument, which turns NaN into infinity.
fn exp_f32(x: f32) -> f32 {
    return select(exp(x), x, is_nan(x));
}

fn expm1_f32(x: f32) -> f32 {
    let tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0)));
    let series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail)));
    return select(exp_f32(x) - 1.0, series, less_f32(abs(x), 0.35));
}

fn tanh_f32(x: f32) -> f32 {
    let decay = expm1_f32(-2.0 * abs(x));
    return with_sign_of(decay / (decay + 2.0), x);
}

// Least-squares fits of erf(x) / x below 1 and of ln(erfc(x)) above, good to 1e-7.
fn erf_f32(x: f32) -> f32 {
    let magnitude = min(abs(x), 4.0);
    var result: f32;
    if magnitude < 1.0 {
        let square = x * x;
        var sum = 7.882497119e-05;
        sum = sum * square - 8.018854995e-04;
        sum = sum * square + 5.189311943e-03;
        sum = sum * square - 2.685432880e-02;
        sum = sum * square + 1.128359746e-01;
        sum = sum * square - 3.761262690e-01;
        sum = sum * square + 1.128379166e+00;
        result = sum * x;
    } else {
        var sum = 1.319593436e-04;
        sum = sum * magnitude - 2.387961182e-03;
        sum = sum * magnitude + 1.951572699e-02;
        sum = sum * magnitude - 9.811828892e-02;
        sum = sum * magnitude - 6.440087438e-01;
        sum = sum * magnitude - 1.123505132e+00;
        sum = sum * magnitude - 1.233126667e-03;
        result = with_sign_of(1.0 - exp(sum), x);
    }
    return select(result, x, is_nan(x));
}

// An angle as a number of quarter turns and a rest in radians, of at most π/4.
struct Angle {
    quarters: i32,
    rest: f32,
}

// Multiplies the significand by the 64 bits of 2/π that decide the quadrant and what follows it.
// Subtracting π/2 in parts would not do: drivers add the parts up first.
fn reduce_angle(x: f32) -> Angle {
    var digits = array(0u, 0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u);
    let bits = bitcast<u32>(x);
    let first = max(bits >> 23u, 88u) - 88u;
    let word = first / 32u;
    let upper = vec2u(digits[word + 1u], digits[word]);
    let lower = vec2u(digits[word + 2u], digits[word + 1u]);
    let window = (upper << vec2u(first % 32u)) | ((lower >> vec2u(1u)) >> vec2u(31u - first % 32u));
    let turns = mul_u64(window, vec2u((bits & 0x7fffffu) | 0x800000u, 0u));
    let rest = f32_from_i64(shl_u64(turns, vec2u(2u, 0u))) * (1.570796327 * 0x1p-64f);
    return Angle(i32((turns.y + 0x20000000u) >> 30u), rest);
}

// The sine of |x| plus so many quarter turns.
fn sine_after(x: f32, quarters: i32) -> f32 {
    let magnitude = bitcast<f32>(bitcast<u32>(x) & 0x7fffffffu);
    var angle = Angle(0, magnitude);
    if magnitude > 0.785398163 {
        angle = reduce_angle(magnitude);
    }
    let r = angle.rest;
    let s = r * r;
    let sine = r + r * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0))));
    let cosine = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0))));
    let quadrant = angle.quarters + quarters;
    let value = select(sine, cosine, (quadrant & 1) != 0);
    return select(not_a_number(), select(value, -value, (quadrant & 2) != 0), is_finite(x));
}

fn sin_f32(x: f32) -> f32 {
    return sine_after(x, select(0, 2, bitcast<i32>(x) < 0));
}

fn cos_f32(x: f32) -> f32 {
    return sine_after(x, 1);
}

// Brings the argument below tan(π/8), where the series converges quickly.
fn atan_f32(x: f32) -> f32 {
    var r = abs(x);
    var angle = 0.0;
    if r > 2.414213562 {
        angle = 1.570796327;
        r = -1.0 / r;
    } else if r > 0.414213562 {
        angle = 0.785398163;
        r = (r - 1.0) / (r + 1.0);
    }
    let s = r * r;
    let tail = 1.0 / 9.0 + s * (-1.0 / 11.0 + s * (1.0 / 13.0 + s * (-1.0 / 15.0)));
    return with_sign_of(angle + r + r * s * (-1.0 / 3.0 + s * (0.2 + s * (-1.0 / 7.0 + s * tail))), x);
}

fn asin_f32(x: f32) -> f32 {
    let angle = 2.0 * atan_f32(x / (1.0 + sqrt((1.0 - x) * (1.0 + x))));
    return select(not_a_number(), angle, lessequal_f32(abs(x), 1.0));
}

fn acos_f32(x: f32) -> f32 {
    let angle = select(2.0 * atan_f32(sqrt((1.0 - x) / (1.0 + x))), 3.141592654, x == -1.0);
    return select(not_a_number(), angle, lessequal_f32(abs(x), 1.0));
}

// A least-squares fit of log2(erfc(x)) / x up to 4, which gives erfc to 1e-7. Further out it keeps falling.
fn erfc_f32(x: f32) -> f32 {
    let magnitude = min(abs(x), 4.0);
    var sum = 5.605106708e-06;
    sum = sum * magnitude - 8.939446707e-05;
    sum = sum * magnitude + 5.742493086e-04;
    sum = sum * magnitude - 1.653384301e-03;
    sum = sum * magnitude - 7.160563255e-04;
    sum = sum * magnitude + 2.831454575e-02;
    sum = sum * magnitude - 1.485444754e-01;
    sum = sum * magnitude - 9.183975458e-01;
    sum = sum * magnitude - 1.627910256e+00;
    let tail = exp2(sum * abs(x));
    return select(tail, 2.0 - tail, x < 0.0);
}
