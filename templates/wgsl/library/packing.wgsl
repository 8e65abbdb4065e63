// Elements narrower than a word. The floats mirror `host/minifloat.rs`.

// The word in which an element starts, and its first bit there. No product here overflows.
fn locate_bits(place: u32, width: u32) -> vec2u {
    let bit = place % 32u * width;
    return vec2u(place / 32u * width + bit / 32u, bit % 32u);
}

struct FloatFormat {
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: u32,
}

const IEEE = 0u;

const HIGHEST_IS_NAN = 1u;

const NEGATIVE_ZERO_IS_NAN = 2u;

fn sign_bit(format: FloatFormat) -> u32 {
    return 1u << (format.exponent_bits + format.mantissa_bits);
}

fn highest_finite(format: FloatFormat) -> u32 {
    let reserved = select(u32(format.specials == HIGHEST_IS_NAN), 1u << format.mantissa_bits, format.specials == IEEE);
    return sign_bit(format) - 1u - reserved;
}

fn decode_float(bits: u32, format: FloatFormat) -> f32 {
    let code = bits & (sign_bit(format) - 1u);
    let exponent = max(code >> format.mantissa_bits, 1u);
    let steps = code - ((exponent - 1u) << format.mantissa_bits);
    var magnitude = ldexp(f32(steps), i32(exponent) - format.bias - i32(format.mantissa_bits));
    if code > highest_finite(format) || (format.specials == NEGATIVE_ZERO_IS_NAN && bits == sign_bit(format)) {
        let is_infinite = format.specials == IEEE && code == highest_finite(format) + 1u;
        magnitude = select(not_a_number(), infinity(), is_infinite);
    }
    return bitcast<f32>(bitcast<u32>(magnitude) | select(0u, 0x80000000u, code != bits));
}

// Rounds to the nearest value, ties to even, which `pack2x16float` does not promise.
fn encode_float(value: f32, format: FloatFormat) -> u32 {
    let bits = bitcast<u32>(value) & 0x7fffffffu;
    let sign = select(0u, sign_bit(format), bits != bitcast<u32>(value));
    let highest = highest_finite(format);

    let exponent = i32(max(bits >> 23u, 1u)) - 127 + format.bias;
    let significand = (bits & 0x7fffffu) | select(0u, 0x800000u, bits >= 0x800000u);
    let dropped = min(23u - format.mantissa_bits + u32(max(1 - exponent, 0)), 31u);
    let steps = (significand + (1u << (dropped - 1u)) - 1u + ((significand >> dropped) & 1u)) >> dropped;
    let code = (u32(max(exponent - 1, 0)) << format.mantissa_bits) + steps;

    switch format.specials {
        case IEEE: {
            return sign | min(code, highest + 1u) | select(0u, 1u << (format.mantissa_bits - 1u), is_nan(value));
        }
        case HIGHEST_IS_NAN: {
            return sign | min(code, highest + 1u);
        }
        case NEGATIVE_ZERO_IS_NAN: {
            return select(select(sign | code, 0u, code == 0u), sign_bit(format), code > highest);
        }
        default: {
            return select(sign | min(code, highest), sign_bit(format), is_nan(value));
        }
    }
}

fn decode_power_of_two(bits: u32) -> f32 {
    return bitcast<f32>((bits << 23u) | select(0u, 0x400000u, bits == 0u || bits == 0xffu));
}

fn encode_power_of_two(value: f32) -> u32 {
    return (bitcast<u32>(value) >> 23u) & 0xffu;
}
