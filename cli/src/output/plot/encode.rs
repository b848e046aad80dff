//! The bytes of a picture.
//!
//! plotters places everything on whole pixels and smooths no edge, so both formats are drawn [`FINE`] times as large.

use anyhow::{Result, anyhow};
use plotters::prelude::{BitMapBackend, IntoDrawingArea, SVGBackend};
use plotters::style::{FontStyle, register_font};

use super::draw;
use super::draw::{FINE, FONT};
use super::panel::Panel;

/// A PNG's pixel is the mean of this many by this many drawn ones.
const SAMPLES: usize = 2;

/// The font is part of the program, so that the machine needs none.
fn load_font() -> Result<()> {
    register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).map_err(|_| anyhow!("the built-in font is damaged"))
}

pub fn svg(panels: &[Panel]) -> Result<Vec<u8>> {
    load_font()?;
    let ((width, height), mut text) = (draw::size(panels), String::new());
    draw::figure(SVGBackend::with_string(&mut text, (width, height)).into_drawing_area(), panels)?;
    // The view box stays as it was drawn. A map's cells must meet without seams.
    let size = |scale| format!(r#"<svg width="{}" height="{}""#, width / scale, height / scale);
    let text = text.replacen(&size(1), &size(FINE), 1);
    Ok(text.replacen(">\n", ">\n<style>rect { shape-rendering: crispEdges }</style>\n", 1).into_bytes())
}

pub fn png(panels: &[Panel]) -> Result<Vec<u8>> {
    load_font()?;
    let (width, height) = draw::size(panels);
    let mut drawn = vec![0; 3 * (width * height) as usize];
    draw::figure(BitMapBackend::with_buffer(&mut drawn, (width, height)).into_drawing_area(), panels)?;

    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width / SAMPLES as u32, height / SAMPLES as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&shrink(drawn.as_chunks().0, width as usize))?;
    writer.finish()?;
    Ok(bytes)
}

fn shrink(pixels: &[[u8; 3]], width: usize) -> Vec<u8> {
    let mut means = Vec::new();
    for rows in pixels.chunks(SAMPLES * width) {
        for left in (0..width).step_by(SAMPLES) {
            for channel in [0, 1, 2] {
                let at = |k: usize| usize::from(rows[k / SAMPLES * width + left + k % SAMPLES][channel]);
                means.push(((0..SAMPLES * SAMPLES).map(at).sum::<usize>() / (SAMPLES * SAMPLES)) as u8);
            }
        }
    }
    means
}
