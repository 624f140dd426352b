//! Bilinear demosaicing, in a form that the compiler turns into vector code.

use super::vectorised;
use crate::domain::Picture;
use crate::drivers::camera::PixelFormat;
use crate::drivers::camera::steady::ToneTables;

const RED: usize = 0;
const GREEN: usize = 1;
const BLUE: usize = 2;

/// The picture is at least 2x2. Its edges are mirrored, which keeps the colours in step.
pub fn demosaic(order: PixelFormat, mosaic: &[u8], stride: usize, tables: Option<&ToneTables>, picture: &mut Picture) {
    let colours = match order {
        PixelFormat::BayerRggb => [[RED, GREEN], [GREEN, BLUE]],
        PixelFormat::BayerGrbg => [[GREEN, RED], [BLUE, GREEN]],
        PixelFormat::BayerGbrg => [[GREEN, BLUE], [RED, GREEN]],
        _ => [[BLUE, GREEN], [GREEN, RED]],
    };
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let load = |y: usize, padded: &mut [u8]| {
        let (row, inner) = (&mosaic[y * stride..][..width], &mut padded[1..=width]);
        match tables {
            Some(tables) => look_up(colours[y % 2].map(|colour| &tables[colour]), row, inner),
            None => inner.copy_from_slice(row),
        }
        (padded[0], padded[width + 1]) = (padded[2], padded[width - 1]);
    };
    let green_masks = colours.map(|pair| Vec::from_iter((0..width).map(|x| 0xff * u8::from(pair[x % 2] == GREEN))));
    let mut rows = [(); 3].map(|()| vec![0; width + 2]);
    load(1, &mut rows[1]);
    load(0, &mut rows[2]);
    for (y, out) in picture.chunks_mut(3 * width).enumerate() {
        rows.rotate_left(1);
        load(if y + 1 < height { y + 1 } else { y - 1 }, &mut rows[2]);
        let ([above, here, below], green_mask) = (&rows, &green_masks[y % 2]);
        let has_red = colours[y % 2].contains(&RED);
        vectorised(
            #[inline(always)]
            move || match has_red {
                true => interpolate::<true>(above, here, below, green_mask, out),
                false => interpolate::<false>(above, here, below, green_mask, out),
            },
        );
    }
}

fn look_up([even, odd]: [&[u8; 256]; 2], row: &[u8], out: &mut [u8]) {
    let ((pairs, last), (out_pairs, out_last)) = (row.as_chunks(), out.as_chunks_mut());
    for (out, &[left, right]) in out_pairs.iter_mut().zip(pairs) {
        *out = [even[usize::from(left)], odd[usize::from(right)]];
    }
    if let ([last], [out]) = (last, out_last) {
        *out = even[usize::from(*last)];
    }
}

/// Every pixel is worked out both ways and one is chosen, so that all lanes of a vector do the same.
#[inline(always)]
fn interpolate<const HAS_RED: bool>(above: &[u8], here: &[u8], below: &[u8], green_mask: &[u8], out: &mut [u8]) {
    let width = out.len() / 3;
    let (above, here, below) = (&above[..width + 2], &here[..width + 2], &below[..width + 2]);
    let (green_mask, (this_row, other_rows)) = (&green_mask[..width], if HAS_RED { (RED, BLUE) } else { (BLUE, RED) });
    let sum = |a: u8, b: u8| u16::from(a) + u16::from(b);
    let (half, quarter) = (|sum: u16| ((sum + 1) >> 1) as u8, |sum: u16| ((sum + 2) >> 2) as u8);
    for (x, pixel) in (0..width).zip(out.as_chunks_mut::<3>().0) {
        let (own, sideways, upright) = (here[x + 1], sum(here[x], here[x + 2]), sum(above[x + 1], below[x + 1]));
        let corners = sum(above[x], above[x + 2]) + sum(below[x], below[x + 2]);
        let mask = green_mask[x];
        let pick = |at_green: u8, elsewhere: u8| at_green & mask | elsewhere & !mask;
        pixel[this_row] = pick(half(sideways), own);
        pixel[GREEN] = pick(own, quarter(sideways + upright));
        pixel[other_rows] = pick(half(upright), quarter(corners));
    }
}
