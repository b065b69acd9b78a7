//! Makes an image one that every provider takes. An image that is refused would stay in its
//! conversation, and fail each later request too.

use std::io::Cursor;

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, Rgb, RgbImage,
};

/// Anthropic's limit for a request with many images.
const MAX_SIDE: u32 = 2000;
/// A larger PNG is a photograph, which a JPEG holds in far less.
const MAX_PNG_BYTES: usize = 1 << 20;
/// Enough for 100 million pixels.
const MAX_DECODED_BYTES: u64 = 400 << 20;

/// Returns the bytes and their extension. Encoding anew also drops what a camera notes, such as the place.
pub(super) fn fit(bytes: &[u8]) -> Result<(Vec<u8>, &'static str), String> {
    convert(bytes).map_err(|error| match error {
        ImageError::Unsupported(_) => "it is no PNG, JPEG, GIF or WebP image".to_owned(),
        ImageError::Limits(_) => "it has over 100 million pixels".to_owned(),
        other => format!("it is damaged: {}", other.to_string().trim_end()),
    })
}

fn convert(bytes: &[u8]) -> Result<(Vec<u8>, &'static str), ImageError> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if image.width().max(image.height()) > MAX_SIDE {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    image.apply_orientation(orientation);
    let mut encoded = Vec::new();
    image.write_to(Cursor::new(&mut encoded), ImageFormat::Png)?;
    if encoded.len() <= MAX_PNG_BYTES {
        return Ok((encoded, "png"));
    }
    encoded.clear();
    on_white(image).write_to(&mut Cursor::new(&mut encoded), ImageFormat::Jpeg)?;
    Ok((encoded, "jpg"))
}

/// JPEG has no transparency, and what is transparent is often black underneath.
fn on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|it| (255 - (255 - it) * alpha / 255) as u8))
    })
}
