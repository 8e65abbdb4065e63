//! What the markers of JPEG and JPEG 2000 tell before anything is decoded.
//!
//! Both decoders fill in what a truncated file lacks, and that of JPEG 2000 allocates whatever
//! tiles and blocks the headers describe.

const END_OF_IMAGE: &[u8] = b"\xff\xd9";

/// Whether a JPEG file has its last marker. One before the first scan belongs to a thumbnail.
pub(super) fn is_whole_jpeg(file: &[u8]) -> bool {
    let mut rest = file.get(2..).unwrap_or_default();
    while let [0xff, marker, ..] = *rest {
        let length = match marker {
            0xda => break,
            0xff => 1,
            _ => 2 + number(rest, 2, 2),
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == END_OF_IMAGE)
}

/// About how many numbers it takes to decode a JPEG 2000 file, beside three for each pixel.
/// `None` if it ends early.
pub(super) fn jpeg_2000_cost(file: &[u8]) -> Option<usize> {
    if file.starts_with(b"\xff\x4f") {
        return codestream_cost(file);
    }
    let (mut rest, mut cost) = (file, None);
    while let Some(kind) = rest.get(4..8) {
        let (header, length) = match number(rest, 0, 4) {
            0 => (8, rest.len()),
            1 => (16, number(rest, 8, 8)),
            length => (8, length),
        };
        let Some(content) = rest.get(header..length.min(rest.len())) else { break };
        if kind == b"jp2c" {
            cost = cost.max(Some(codestream_cost(content)?));
        }
        rest = &rest[header + content.len()..];
    }
    cost
}

fn codestream_cost(stream: &[u8]) -> Option<usize> {
    /// What is kept for each component of each tile, which has a few dozen bands.
    const PER_TILE: f64 = 128.0;

    // The first segment has the image's far and near corners, then the tiles' size and corner.
    let size = stream.get(6..42)?;
    let field = |position: usize| number(size, 2 + 4 * position, 4) as f64;
    let sides = [0, 1].map(|axis| field(axis) - field(2 + axis));
    let tiles = [0, 1].map(|axis| ((field(axis) - field(6 + axis)) / field(4 + axis)).ceil());
    let components = number(size, 34, 2);

    let (mut at, mut tile_end, mut layers, mut blocks) = (2_usize, 0, 1, 0.0_f64);
    while stream.get(at..)?.get(..2)? != END_OF_IMAGE {
        let segment = &stream[at..];
        match segment[1] {
            // A coding style, for all components or for one.
            0x52 => {
                layers = layers.max(number(segment, 6, 2));
                blocks = blocks.max(count_blocks(sides, *segment.get(4)?, segment.get(9..)?)?);
            }
            0x53 => {
                let style = segment.get(if components > 256 { 6.. } else { 5.. })?;
                blocks = blocks.max(count_blocks(sides, *style.first()?, &style[1..])?);
            }
            // The start of a tile's part. One without a length is the last.
            0x90 => {
                tile_end = match number(segment, 6, 4) {
                    0 => stream.windows(2).rposition(|pair| pair == END_OF_IMAGE)?,
                    length => at.saturating_add(length),
                };
            }
            _ => {}
        }
        let has_no_length = (0x30..=0x3f).contains(&segment[1]);
        at = match segment[1] {
            0x93 => tile_end.max(at + 2),
            _ if has_no_length => at + 2,
            _ => at + 2 + number(segment, 2, 2),
        };
    }
    let per_component = tiles[0] * tiles[1] * PER_TILE + blocks * (32 + 3 * layers) as f64;
    let further_planes = components.saturating_sub(3) as f64 * sides[0] * sides[1];
    Some((per_component * components as f64 + further_planes) as usize)
}

/// The blocks of one component, each of which lies within a precinct of its resolution.
fn count_blocks(sides: [f64; 2], style: u8, parameters: &[u8]) -> Option<f64> {
    let &[levels, block_width, block_height, _, _, ref precincts @ ..] = parameters else {
        return None;
    };
    let at_resolution = |resolution: u8| {
        let precinct = if style & 1 == 1 { *precincts.get(usize::from(resolution))? } else { 0xff };
        let along = |side: f64, block: u8, precinct: u8| {
            let exponent = (block & 0xf) + 2;
            let exponent = exponent.min(precinct.saturating_sub(u8::from(resolution > 0)));
            (side / 2_f64.powi(i32::from(levels - resolution) + i32::from(exponent))).ceil()
        };
        Some(
            along(sides[0], block_width, precinct & 0xf)
                * along(sides[1], block_height, precinct >> 4),
        )
    };
    (0..=levels).map(at_resolution).sum()
}

/// The big-endian number of `length` bytes from `start`, as far as there are any.
fn number(bytes: &[u8], start: usize, length: usize) -> usize {
    let digits = bytes.iter().skip(start).take(length);
    digits.fold(0, |number, &digit| number.saturating_mul(256) | usize::from(digit))
}
