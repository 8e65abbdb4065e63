//! NumPy's `.npy` format. npyz handles the header; the elements are moved as bytes.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};
use opweave::{DataType, Tensor};

/// How every `.npy` file starts.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The numeric types that NumPy and ONNX share, with NumPy's code for each.
const TYPES: [(DataType, &str); 14] = [
    (DataType::Bool, "|b1"),
    (DataType::Int8, "|i1"),
    (DataType::Int16, "<i2"),
    (DataType::Int32, "<i4"),
    (DataType::Int64, "<i8"),
    (DataType::Uint8, "|u1"),
    (DataType::Uint16, "<u2"),
    (DataType::Uint32, "<u4"),
    (DataType::Uint64, "<u8"),
    (DataType::Float16, "<f2"),
    (DataType::Float32, "<f4"),
    (DataType::Float64, "<f8"),
    (DataType::Complex64, "<c8"),
    (DataType::Complex128, "<c16"),
];

const NAMED_FIELDS: &str = "the array has named fields; save each field as an array of its own";

/// Reads an array of any format version, byte order and axis order.
pub fn read(mut bytes: &[u8]) -> Result<Tensor> {
    check_brackets(bytes)?;
    let header = NpyHeader::from_reader(&mut bytes).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("the file is truncated: it ends inside its header"),
        // The parser goes on to quote the header over several lines.
        _ => anyhow!("bad .npy header: {}", error.to_string().lines().next().unwrap_or_default()),
    })?;
    let DType::Plain(element) = header.dtype() else {
        bail!(NAMED_FIELDS);
    };
    let Some(element_size) = element.num_bytes() else {
        bail!("the array holds pickled Python objects; save it with a numeric or a string dtype");
    };
    let dtype = data_type(&element)?;
    let (shape, size) = shape_and_size(header.shape(), element_size)
        .with_context(|| format!("the shape {:?} is too large", header.shape()))?;
    ensure!(
        bytes.len() >= size,
        "the file is truncated: {dtype}{shape:?} takes {size} bytes, but it holds {}",
        bytes.len(),
    );

    let mut data = match header.order() {
        Order::C => bytes[..size].to_vec(),
        Order::Fortran => to_row_major(&bytes[..size], &shape, element_size),
    };
    if element.endianness() == Endianness::Big {
        data.chunks_exact_mut(word_size(element.type_char(), element_size))
            .for_each(<[u8]>::reverse);
    }
    Ok(match dtype {
        DataType::String => {
            let texts = data.chunks_exact(element_size).map(|text| decode(text, &element));
            Tensor::from_strings(&shape, texts.collect::<Result<_>>()?)?
        }
        DataType::Bool => Tensor::from_vec(&shape, data.iter().map(|&byte| byte != 0).collect())?,
        _ => Tensor::from_bytes(dtype, &shape, data)?,
    })
}

/// The parser takes exponential time for nested brackets. A plain array opens at most three.
fn check_brackets(file: &[u8]) -> Result<()> {
    let (length, rest) = match *file.get(MAGIC.len()..).unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return Ok(()),
    };
    // A header that is cut short is never parsed.
    let header = rest.get(..length as usize).unwrap_or_default();
    let brackets = header.iter().filter(|byte| b"{[(".contains(byte)).count();
    if brackets > 3 {
        ensure!(!header.windows(2).any(|pair| pair == b"[("), NAMED_FIELDS);
        bail!("bad .npy header: it opens {brackets} brackets");
    }
    Ok(())
}

fn data_type(element: &TypeStr) -> Result<DataType> {
    let is_text = matches!(element.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr);
    if is_text && element.size_field() > 0 {
        return Ok(DataType::String);
    }
    let code = element.to_string();
    // The first character is the byte order.
    let found = TYPES.iter().find(|(_, known)| known[1..] == code[1..]);
    found.map(|&(dtype, _)| dtype).with_context(|| format!("ONNX has no type for NumPy's {code:?}"))
}

fn shape_and_size(dims: &[u64], element_size: usize) -> Option<(Vec<usize>, usize)> {
    let shape: Vec<usize> = dims.iter().map(|&dim| dim.try_into().ok()).collect::<Option<_>>()?;
    let size = shape.iter().try_fold(element_size, |size, &dim| size.checked_mul(dim))?;
    Some((shape, size))
}

/// Reorders elements whose first axis varies fastest, so that the last one does.
fn to_row_major(data: &[u8], shape: &[usize], element_size: usize) -> Vec<u8> {
    let mut reordered = Vec::with_capacity(data.len());
    for mut index in 0..data.len() / element_size {
        let mut source = 0;
        for dim in shape.iter().rev() {
            source = source * dim + index % dim;
            index /= dim;
        }
        reordered.extend_from_slice(&data[source * element_size..][..element_size]);
    }
    reordered
}

/// The unit that a byte order applies to.
fn word_size(kind: TypeChar, element_size: usize) -> usize {
    match kind {
        TypeChar::ByteStr => 1,
        TypeChar::UnicodeStr => size_of::<char>(),
        TypeChar::Complex => element_size / 2,
        _ => element_size,
    }
}

/// NumPy pads a string with zeros, and stores it as UTF-32 or as plain bytes.
fn decode(bytes: &[u8], element: &TypeStr) -> Result<String> {
    let padded = match element.type_char() {
        TypeChar::UnicodeStr => {
            let (units, _) = bytes.as_chunks();
            units.iter().map(|&unit| char::from_u32(u32::from_le_bytes(unit))).collect()
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    Ok(padded.context("a string is not valid Unicode")?.trim_end_matches('\0').to_owned())
}

/// The type that [`write`] stores `dtype` as: itself, or a wider one where NumPy lacks it.
pub fn stored_type(dtype: DataType) -> DataType {
    match dtype {
        _ if type_code(dtype).is_some() => dtype,
        DataType::Uint2 | DataType::Uint4 => DataType::Uint8,
        _ if dtype.is_integer() => DataType::Int8,
        _ if dtype.is_float() => DataType::Float32,
        _ => dtype,
    }
}

fn type_code(dtype: DataType) -> Option<&'static str> {
    TYPES.iter().find(|&&(known, _)| known == dtype).map(|&(_, code)| code)
}

/// Writes a host tensor, little-endian and in row-major order.
pub fn write(tensor: &Tensor, file: &mut impl Write) -> Result<()> {
    let shape: Vec<u64> = tensor.shape().iter().map(|&dim| dim as u64).collect();
    let options = WriteOptions::new_header_only().shape(&shape);
    let dtype = stored_type(tensor.dtype());
    if let Some(code) = type_code(dtype) {
        options.dtype(DType::Plain(code.parse()?)).writer(&mut *file).write_header_only()?;
        return Ok(file.write_all(tensor.cast(dtype)?.as_bytes()?)?);
    }

    let texts = tensor.as_strings()?;
    let width = texts.iter().map(|text| text.chars().count()).fold(1, usize::max);
    let element = DType::Plain(format!("<U{width}").parse()?);
    options.dtype(element).writer(&mut *file).write_header_only()?;
    for text in texts {
        for character in text.chars().chain(std::iter::repeat('\0')).take(width) {
            file.write_all(&u32::from(character).to_le_bytes())?;
        }
    }
    Ok(())
}
