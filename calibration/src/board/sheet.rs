//! The page to print, as a PDF, which keeps its scale in every viewer.

use pdf_writer::{Content, Name, Pdf, Rect, Ref, Str};

use super::SQUARES;

const POINTS_PER_MM: f32 = 72.0 / 25.4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paper {
    /// It fits US Letter too.
    A4,
    A3,
}

impl Paper {
    pub const ALL: [Self; 2] = [Self::A4, Self::A3];

    /// When printed at its true size.
    pub fn bar_mm(self) -> f32 {
        self.square_mm() * SQUARES[0] as f32
    }

    fn square_mm(self) -> f32 {
        match self {
            Self::A4 => 21.0,
            Self::A3 => 30.0,
        }
    }

    fn size_mm(self) -> [f32; 2] {
        match self {
            Self::A4 => [297.0, 210.0],
            Self::A3 => [420.0, 297.0],
        }
    }

    pub fn pdf(self) -> Vec<u8> {
        let [catalog, pages, page, font, drawing] = [1, 2, 3, 4, 5].map(Ref::new);
        let [width, height] = self.size_mm().map(|mm| mm * POINTS_PER_MM);
        let mut pdf = Pdf::new();
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        pdf.page(page)
            .parent(pages)
            .media_box(Rect::new(0.0, 0.0, width, height))
            .contents(drawing)
            .resources()
            .fonts()
            .pair(Name(b"Text"), font);
        pdf.type1_font(font).base_font(Name(b"Helvetica"));
        let mut content = Content::new();
        content.transform([POINTS_PER_MM, 0.0, 0.0, POINTS_PER_MM, width / 2.0, height / 2.0]);
        self.draw(&mut content);
        pdf.stream(drawing, &content.finish());
        pdf.finish()
    }

    /// In millimetres from the centre.
    fn draw(self, content: &mut Content) {
        let (square, [columns, rows]) = (self.square_mm(), SQUARES);
        let [right, top] = SQUARES.map(|squares| squares as f32 * square / 2.0);
        for (column, row) in (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row))) {
            if (column + row) % 2 == 0 {
                content.rect(column as f32 * square - right, row as f32 * square - top, square, square);
            }
        }
        content.rect(-right, -top - 14.0, 2.0 * right, 1.5).fill_nonzero();
        // Grey, so that an arrow's tip and the square beside it do not pass for a corner.
        content.set_fill_gray(0.55);
        for (x, y) in [(1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)] {
            let at = |out: f32, aside: f32| (x * (right + out) + y * aside, y * (top + out) + x * aside);
            let [tip, left, other] = [at(5.0, 0.0), at(10.0, 2.0), at(10.0, -2.0)];
            content.move_to(tip.0, tip.1).line_to(left.0, left.1).line_to(other.0, other.1).fill_nonzero();
        }
        content.set_fill_gray(0.0);
        let bar = format!("The bar below is {} mm long when printed at 100%. Measure it.", self.bar_mm());
        let heading = format!("potato-sorter calibration board, {self:?}. Glue it to a flat, stiff plate.");
        let centre = "The centre is the corner that the four arrows point at.";
        for (x, y, text) in [(-right, top + 10.0, &*heading), (10.0, top + 10.0, centre), (-right, -top - 11.0, &*bar)]
        {
            content.begin_text().set_font(Name(b"Text"), 3.2).next_line(x, y).show(Str(text.as_bytes())).end_text();
        }
    }
}
