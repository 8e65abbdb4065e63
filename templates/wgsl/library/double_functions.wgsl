// The functions of f64 that SPIR-V has only for f32. Each is good to a few units in the last place.
//
// The polynomials are Chebyshev fits. A pair is a sum of two f64, the second of which is far smaller.

const F64_HALF_PI = 1.5707963267948966lf;

// ln 2 as a pair. The first part has so few bits that its product with an exponent is exact.
const F64_LN_2 = vec2<f64>(0x1.62e42fefa2p-1, 7.371002565167799e-13);

// Four steps of Horner's rule.
fn horner_f64(sum: f64, x: f64, a: f64, b: f64, c: f64, d: f64) -> f64 {
    return (((sum * x + a) * x + b) * x + c) * x + d;
}

// a + b as a pair.
fn exact_sum_f64(a: f64, b: f64) -> vec2<f64> {
    let sum = opaque_f64(a + b);
    let from_b = opaque_f64(sum - a);
    return vec2(sum, opaque_f64(opaque_f64(a - opaque_f64(sum - from_b)) + opaque_f64(b - from_b)));
}

// The product of two pairs.
fn pair_product_f64(a: vec2<f64>, b: vec2<f64>) -> vec2<f64> {
    let product = opaque_f64(a.x * b.x);
    return vec2(product, opaque_f64(a.x * b.y + a.y * b.x - opaque_f64(exact_rest_f64(product, a.x, b.x))));
}

// exp(x) - 1 - x, for |x| up to 0.35.
fn exp_tail_f64(x: f64) -> f64 {
    var sum = horner_f64(0.0, x, 1.6087170907940627e-10, 2.0918952345998524e-09, 2.5052069612234677e-08, 2.7557261055508104e-07);
    sum = horner_f64(sum, x, 2.755731924861721e-06, 2.4801587338540415e-05, 0.0001984126984126277, 0.001388888888887828);
    sum = horner_f64(sum, x, 0.008333333333333333, 0.04166666666666668, 0.16666666666666666, 0.5);
    return opaque_f64(x * x * sum);
}

// e to the power of a pair, which is no NaN.
fn exp_of_pair_f64(x: vec2<f64>) -> f64 {
    if exponent_f64(x.x) >= 10 {
        return select(infinity_f64(), 0.0, has_sign_f64(x.x));
    }
    let power = round_f64(x.x * 1.4426950408889634);
    let rest = exact_sum_f64(opaque_f64(x.x - power * F64_LN_2.x), opaque_f64(x.y - power * F64_LN_2.y));
    let head = exact_sum_f64(opaque_f64(1.0), rest.x);
    let tail = opaque_f64(head.y + rest.y * head.x + exp_tail_f64(rest.x));
    return scale_f64(head.x + tail, i32(power));
}

fn exp_f64(x: f64) -> f64 {
    return select(exp_of_pair_f64(vec2(x, 0.0)), x, isnan_f64(x));
}

// Whether a function that has the slope 1 at 0 gives x itself, which may be subnormal or -0.
fn is_tiny_f64(x: f64) -> bool {
    return exponent_f64(x) < -54;
}

fn expm1_f64(x: f64) -> f64 {
    if less_f64(abs_f64(x), 0.35) {
        return select(x + exp_tail_f64(x), x, is_tiny_f64(x));
    }
    return exp_f64(x) - 1.0;
}

fn tanh_f64(x: f64) -> f64 {
    let decay = expm1_f64(-2.0 * abs_f64(x));
    return select(signed_f64(quotient_f64(decay, decay + 2.0), has_sign_f64(x)), x, is_tiny_f64(x));
}

// ln |x| as a pair, by the series of 2 atanh((m - 1) / (m + 1)). x is finite, and not 0.
fn log_pair_f64(x: f64) -> vec2<f64> {
    let parts = parts_f64(x);
    let is_high = mantissa_f64(parts) > 1.4142135623730951;
    let m = mantissa_f64(parts) * select(1.0lf, 0.5lf, is_high);
    let exponent = f64(parts.exponent + i32(is_high));

    let above = opaque_f64(m - 1.0);
    let below = exact_sum_f64(m, opaque_f64(1.0));
    let rough = quotient_f64(above, below.x);
    let ratio = vec2(rough, (opaque_f64(exact_rest_f64(above, rough, below.x)) - rough * below.y) / below.x);
    let square = pair_product_f64(ratio, ratio);
    let cube = pair_product_f64(square, ratio);
    let second = pair_product_f64(cube, vec2<f64>(2.0 / 3.0, 3.700743415417188e-17));
    var sum = horner_f64(0.0, square.x, 0.11725771221811145, 0.11705988156500907, 0.13334813971292003, 0.15384594791762352);
    sum = horner_f64(sum, square.x, 0.1818181833699257, 0.2222222222164882, 0.2857142857142938, 0.4);

    let head = exact_sum_f64(exponent * F64_LN_2.x, 2.0 * ratio.x);
    let both = exact_sum_f64(head.x, second.x);
    let small = head.y + both.y + 2.0 * ratio.y + second.y + exponent * F64_LN_2.y;
    return exact_sum_f64(both.x, opaque_f64(small + (cube.x + cube.y) * (square.x + square.y) * sum));
}

fn log_f64(x: f64) -> f64 {
    if is_zero_f64(x) {
        return neg_f64(infinity_f64());
    }
    if has_sign_f64(x) {
        return nan_f64();
    }
    return select(x, log_pair_f64(x).x, is_finite_f64(x));
}

fn log1p_f64(x: f64) -> f64 {
    let sum = exact_sum_f64(opaque_f64(1.0), x);
    let logarithm = log_f64(sum.x);
    let corrected = select(logarithm, logarithm + div_f64(sum.y, sum.x), is_finite_f64(logarithm));
    return select(corrected, x, is_tiny_f64(x));
}

fn pow_f64(base: f64, exponent: f64) -> f64 {
    if is_zero_f64(exponent) | equal_f64(base, 1.0) {
        return 1.0;
    }
    let is_whole = equal_f64(trunc_f64(exponent), exponent);
    let is_ordinary = is_finite_f64(base) & !is_zero_f64(base);
    if isnan_f64(base) | isnan_f64(exponent) | (is_ordinary & has_sign_f64(base) & !is_whole) {
        return nan_f64();
    }
    var magnitude = 1.0lf;
    if is_ordinary & (exponent_f64(exponent) < 64) {
        magnitude = exp_of_pair_f64(pair_product_f64(log_pair_f64(base), vec2(exponent, 0.0)));
    } else if !equal_f64(base, -1.0) {
        magnitude = select(infinity_f64(), 0.0, (exponent_f64(base) < 0) != has_sign_f64(exponent));
    }
    let is_odd = is_whole & !equal_f64(trunc_f64(0.5 * exponent), 0.5 * exponent);
    return signed_f64(magnitude, is_odd & has_sign_f64(base));
}

// An angle as a number of quarter turns and a rest in radians, of at most π/4.
struct AngleF64 {
    quarters: u32,
    rest: f64,
}

// Multiplies the significand by the 192 bits of 2/π that decide the quadrant and what follows it.
fn reduce_angle_f64(x: f64) -> AngleF64 {
    var digits = array(
        0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
        0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu,
        0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu,
        0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du,
        0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u,
    );
    let parts = parts_f64(x);
    let first = u32(parts.exponent + 10);
    var turns = array<u32, 6>();
    var carry = 0lu;
    for (var place = 0u; place < 6u; place++) {
        let word = first / 32u + 5u - place;
        let window = (((u64(digits[word]) << 32u) | u64(digits[word + 1u])) << (first % 32u)) >> 32u;
        let column = window * (parts.significand & 0xfffffffflu) + (carry & 0xfffffffflu);
        turns[place] = u32(column);
        carry = (column >> 32u) + (carry >> 32u) + window * (parts.significand >> 32u);
    }

    let is_past_half = (turns[5] & 0x20000000u) != 0u;
    let flip = select(0u, ~0u, is_past_half);
    var fraction = 0.0lf;
    for (var place = 0u; place < 5u; place++) {
        fraction = (fraction + f64(turns[place] ^ flip)) * 0x1p-32;
    }
    fraction = (fraction + f64((turns[5] ^ flip) & 0x3fffffffu)) * 0x1p-30;
    return AngleF64((turns[5] + 0x20000000u) >> 30u, signed_f64(fraction * F64_HALF_PI, is_past_half));
}

fn small_sine_f64(x: f64) -> f64 {
    let square = x * x;
    var sum = horner_f64(0.0, square, 2.7911413943320237e-15, -7.646959284892256e-13, 1.6059042764859514e-10, -2.5052108382327316e-08);
    sum = horner_f64(sum, square, 2.7557319223980975e-06, -0.00019841269841269839, 0.008333333333333333, -0.16666666666666666);
    return x + opaque_f64(x * square * sum);
}

fn small_cosine_f64(x: f64) -> f64 {
    let square = x * x;
    var sum = horner_f64(0.0, square, 4.740891429280347e-14, -1.1470357338858106e-11, 2.0876754952257515e-09, -2.755731921807197e-07);
    sum = horner_f64(sum, square, 2.480158730157797e-05, -0.001388888888888888, 0.041666666666666664, -0.5);
    return 1.0 + square * sum;
}

// The sine of |x| plus so many quarter turns.
fn sine_after_f64(x: f64, quarters: u32) -> f64 {
    if !is_finite_f64(x) {
        return nan_f64();
    }
    var angle = AngleF64(0u, abs_f64(x));
    if angle.rest > 0.5 * F64_HALF_PI {
        angle = reduce_angle_f64(x);
    }
    let quadrant = angle.quarters + quarters;
    let value = select(small_sine_f64(angle.rest), small_cosine_f64(angle.rest), (quadrant & 1u) != 0u);
    return select(value, neg_f64(value), (quadrant & 2u) != 0u);
}

fn sin_f64(x: f64) -> f64 {
    return select(sine_after_f64(x, 2u * u32(has_sign_f64(x))), x, is_tiny_f64(x));
}

fn cos_f64(x: f64) -> f64 {
    return sine_after_f64(x, 1u);
}

// Brings the argument below tan(π/8).
fn atan_f64(x: f64) -> f64 {
    if is_tiny_f64(x) | isnan_f64(x) {
        return x;
    }
    var r = min_f64(abs_f64(x), 0x1p60);
    var angle = 0.0lf;
    if r > 2.414213562373095 {
        angle = F64_HALF_PI;
        r = quotient_f64(-1.0, r);
    } else if r > 0.414213562373095 {
        angle = 0.5 * F64_HALF_PI;
        r = quotient_f64(r - 1.0, r + 1.0);
    }
    let square = r * r;
    var sum = horner_f64(0.0, square, 0.01625139658592304, -0.034539518756678086, 0.04550384655278787, -0.052301889934494805);
    sum = horner_f64(sum, square, 0.058788929347181634, -0.06666421745351814, 0.07692296199967973, -0.09090908747438506);
    sum = horner_f64(sum, square, 0.11111111105033467, -0.14285714285658574, 0.19999999999999798, -0.3333333333333333);
    return signed_f64(angle + opaque_f64(r + r * square * sum), has_sign_f64(x));
}

fn asin_f64(x: f64) -> f64 {
    return atan_f64(div_f64(x, sqrt_f64(opaque_f64(1.0 - x) * opaque_f64(1.0 + x))));
}

fn acos_f64(x: f64) -> f64 {
    return 2.0 * atan_f64(sqrt_f64(div_f64(1.0 - x, 1.0 + x)));
}

// erf(x), for |x| up to 1.
fn small_erf_f64(x: f64) -> f64 {
    let square = x * x;
    var sum = horner_f64(0.0, square, -7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07, 1.6447424703317362e-06);
    sum = horner_f64(sum, square, -1.492473690741966e-05, 0.00012055294904839707, -0.0008548325975389692, 0.0052239776071164225);
    sum = horner_f64(sum, square, -0.02686617064323777, 0.11283791670945006, -0.37612638903183543, 1.1283791670955126);
    return x * sum;
}

// erfc(|x|), from 0.5 on. The fit is of erfc(x) exp(x²) (1 + 2x), and at 28 the result is 0.
fn large_erfc_f64(x: f64) -> f64 {
    let magnitude = vec2(min_f64(abs_f64(x), 28.0), 0.0);
    let t = quotient_f64(magnitude.x - 4.0, magnitude.x + 4.0);
    var sum = horner_f64(0.0, t, 7.816564782578472e-08, 3.255568232579796e-08, -7.92559554487619e-07, 3.408787810788193e-07);
    sum = horner_f64(sum, t, 5.691216998858842e-06, -1.1252166840766115e-05, -2.439328736587321e-05, 0.00015063350719578947);
    sum = horner_f64(sum, t, -0.0001992576930081654, -0.0007577761857464593, 0.005031970029346184, -0.016197733623864206);
    sum = horner_f64(sum, t, 0.037167515546331256, -0.0663303658496704, 0.09373283499691547, -0.10103906603465856);
    sum = horner_f64(sum, t, 0.06809705425475861, 0.015379652102591625, -0.13962111684056328, 1.2329951186255526);
    let decay = exp_of_pair_f64(-pair_product_f64(magnitude, magnitude));
    return decay * quotient_f64(sum, 1.0 + 2.0 * magnitude.x);
}

fn erf_f64(x: f64) -> f64 {
    if (exponent_f64(x) < 0) | isnan_f64(x) {
        return small_erf_f64(x);
    }
    return signed_f64(1.0 - large_erfc_f64(x), has_sign_f64(x));
}

fn erfc_f64(x: f64) -> f64 {
    if (exponent_f64(x) < -1) | isnan_f64(x) {
        return 1.0 - small_erf_f64(x);
    }
    let tail = large_erfc_f64(x);
    return select(tail, 2.0 - tail, has_sign_f64(x));
}
