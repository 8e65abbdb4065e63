// 64-bit integers as vec2u, the low word first. They behave like those in integer.wgsl.

fn is_negative_i64(a: vec2u) -> bool {
    return a.y >= 0x80000000u;
}

fn add_u64(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn sub_u64(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn neg_u64(a: vec2u) -> vec2u {
    return sub_u64(vec2u(), a);
}

fn abs_i64(a: vec2u) -> vec2u {
    return select(a, neg_u64(a), is_negative_i64(a));
}

fn mul_u64(a: vec2u, b: vec2u) -> vec2u {
    let p = vec2u(a.x & 0xffffu, a.x >> 16u);
    let q = vec2u(b.x & 0xffffu, b.x >> 16u);
    let first = p.y * q.x + ((p.x * q.x) >> 16u);
    let second = p.x * q.y + (first & 0xffffu);
    let carry = p.y * q.y + (first >> 16u) + (second >> 16u);
    return vec2u(a.x * b.x, carry + a.x * b.y + a.y * b.x);
}

fn less_u64(a: vec2u, b: vec2u) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn less_i64(a: vec2u, b: vec2u) -> bool {
    return (i32(a.y) < i32(b.y)) | ((a.y == b.y) & (a.x < b.x));
}

fn lessequal_u64(a: vec2u, b: vec2u) -> bool {
    return !less_u64(b, a);
}

fn lessequal_i64(a: vec2u, b: vec2u) -> bool {
    return !less_i64(b, a);
}

fn min_u64(a: vec2u, b: vec2u) -> vec2u {
    return select(b, a, less_u64(a, b));
}

fn min_i64(a: vec2u, b: vec2u) -> vec2u {
    return select(b, a, less_i64(a, b));
}

fn max_u64(a: vec2u, b: vec2u) -> vec2u {
    return select(a, b, less_u64(a, b));
}

fn max_i64(a: vec2u, b: vec2u) -> vec2u {
    return select(a, b, less_i64(a, b));
}

fn shl_u64(a: vec2u, b: vec2u) -> vec2u {
    let by = select(64u, min(b.x, 64u), b.y == 0u);
    return vec2u(shl_u32(a.x, by), shl_u32(a.y, by) | shr_u32(a.x, 32u - by) | shl_u32(a.x, by - 32u));
}

fn shr_u64(a: vec2u, b: vec2u) -> vec2u {
    let by = select(64u, min(b.x, 64u), b.y == 0u);
    return vec2u(shr_u32(a.x, by) | shl_u32(a.y, 32u - by) | shr_u32(a.y, by - 32u), shr_u32(a.y, by));
}

fn shr_i64(a: vec2u, b: vec2u) -> vec2u {
    return select(shr_u64(a, b), ~shr_u64(~a, b), is_negative_i64(a));
}

// The quotient in xy, and the remainder in zw.
fn divide_u64(a: vec2u, b: vec2u) -> vec4u {
    if all(b == vec2u()) {
        return vec4u();
    }
    if (a.y | b.y) == 0u {
        return vec4u(a.x / b.x, 0u, a.x % b.x, 0u);
    }
    var quotient = vec2u();
    var rest = vec2u();
    for (var bit = 63; bit >= 0; bit--) {
        let overflows = is_negative_i64(rest);
        rest = add_u64(rest, rest) | vec2u(shr_u64(a, vec2u(u32(bit), 0u)).x & 1u, 0u);
        quotient = add_u64(quotient, quotient);
        if overflows || !less_u64(rest, b) {
            rest = sub_u64(rest, b);
            quotient.x |= 1u;
        }
    }
    return vec4u(quotient, rest);
}

fn div_u64(a: vec2u, b: vec2u) -> vec2u {
    return divide_u64(a, b).xy;
}

fn rem_u64(a: vec2u, b: vec2u) -> vec2u {
    return divide_u64(a, b).zw;
}

fn div_i64(a: vec2u, b: vec2u) -> vec2u {
    let quotient = div_u64(abs_i64(a), abs_i64(b));
    return select(quotient, neg_u64(quotient), is_negative_i64(a ^ b));
}

fn rem_i64(a: vec2u, b: vec2u) -> vec2u {
    let rest = rem_u64(abs_i64(a), abs_i64(b));
    return select(rest, neg_u64(rest), is_negative_i64(a));
}

fn pow_u64(base: vec2u, exponent: vec2u) -> vec2u {
    var power = vec2u(1u, 0u);
    var factor = base;
    for (var bits = exponent; any(bits != vec2u()); bits = shr_u64(bits, vec2u(1u, 0u))) {
        power = select(power, mul_u64(power, factor), (bits.x & 1u) != 0u);
        factor = mul_u64(factor, factor);
    }
    return power;
}

fn pow_i64(base: vec2u, exponent: vec2u) -> vec2u {
    let vanishes = is_negative_i64(exponent) && any(abs_i64(base) != vec2u(1u, 0u));
    return select(pow_u64(base, abs_i64(exponent)), vec2u(), vanishes);
}

// The square of a, with its low half in xy and its high half in zw.
fn long_square_u64(a: vec2u) -> vec4u {
    let low = mul_u64(vec2u(a.x, 0u), vec2u(a.x, 0u));
    let mixed = mul_u64(vec2u(a.x, 0u), vec2u(a.y, 0u));
    let high = mul_u64(vec2u(a.y, 0u), vec2u(a.y, 0u));
    let middle = add_u64(vec2u(low.y, 0u), vec2u(mixed.x << 1u, mixed.x >> 31u));
    let carry = add_u64(vec2u(middle.y, 0u), vec2u(mixed.y << 1u, mixed.y >> 31u));
    return vec4u(low.x, middle.x, add_u64(high, carry));
}

// The square root of high · 2⁶⁴ + low, rounded down. It is found bit by bit.
fn longroot_u64(high: vec2u, low: vec2u) -> vec2u {
    var root = vec2u();
    for (var bit = vec2u(0u, 0x80000000u); any(bit != vec2u()); bit = shr_u64(bit, vec2u(1u, 0u))) {
        let square = long_square_u64(root | bit);
        let exceeds = less_u64(high, square.zw) | (all(high == square.zw) & less_u64(low, square.xy));
        root = select(root | bit, root, exceeds);
    }
    return root;
}

fn i64_from_i32(a: i32) -> vec2u {
    return vec2u(u32(a), u32(a >> 31u));
}

// The bits that do not fit in a word are folded into its lowest, so that it is rounded only once.
fn f32_from_u64(a: vec2u) -> f32 {
    let excess = 32u - countLeadingZeros(a.y);
    let sticky = u32(shl_u32(a.x, 32u - excess) != 0u);
    return ldexp(f32(shr_u64(a, vec2u(excess, 0u)).x | sticky), i32(excess));
}

fn f32_from_i64(a: vec2u) -> f32 {
    let magnitude = f32_from_u64(abs_i64(a));
    return select(magnitude, -magnitude, is_negative_i64(a));
}

// Truncates, and wraps a negative value.
fn u64_from_f32(x: f32) -> vec2u {
    let high = floor(abs(x) * 0x1p-32f);
    let magnitude = vec2u(u32(abs(x) - high * 0x1p32f), u32(high));
    let limited = select(magnitude, ~vec2u(), abs(x) >= 0x1p64f);
    return select(select(limited, neg_u64(limited), x < 0.0), vec2u(), is_nan(x));
}

fn i64_from_f32(x: f32) -> vec2u {
    let limit = select(vec2u(0xffffffffu, 0x7fffffffu), vec2u(0u, 0x80000000u), x < 0.0);
    return select(u64_from_f32(x), limit, lessequal_f32(0x1p63f, abs(x)));
}
