// Functions of i32 and u32. Dividing by zero gives zero, and a shift past the width shifts all out.

fn div_u32(a: u32, b: u32) -> u32 {
    return select(a / max(b, 1u), 0u, b == 0u);
}

fn rem_u32(a: u32, b: u32) -> u32 {
    return a % max(b, 1u);
}

// Working on magnitudes avoids the overflow of the lowest value by -1, and drivers' signed remainders.
fn div_i32(a: i32, b: i32) -> i32 {
    let quotient = i32(div_u32(u32(abs(a)), u32(abs(b))));
    return select(quotient, -quotient, (a < 0) != (b < 0));
}

fn rem_i32(a: i32, b: i32) -> i32 {
    let rest = i32(rem_u32(u32(abs(a)), u32(abs(b))));
    return select(rest, -rest, a < 0);
}

fn pow_u32(base: u32, exponent: u32) -> u32 {
    var power = 1u;
    var factor = base;
    for (var bits = exponent; bits != 0u; bits >>= 1u) {
        power = select(power, power * factor, (bits & 1u) != 0u);
        factor *= factor;
    }
    return power;
}

fn pow_i32(base: i32, exponent: i32) -> i32 {
    return select(i32(pow_u32(u32(base), u32(abs(exponent)))), 0, exponent < 0 && abs(base) != 1);
}

fn shl_u32(a: u32, b: u32) -> u32 {
    return select(0u, a << (b & 31u), b < 32u);
}

fn shr_u32(a: u32, b: u32) -> u32 {
    return select(0u, a >> (b & 31u), b < 32u);
}

fn shl_i32(a: i32, b: i32) -> i32 {
    return i32(shl_u32(u32(a), u32(b)));
}

fn shr_i32(a: i32, b: i32) -> i32 {
    return a >> min(u32(b), 31u);
}
