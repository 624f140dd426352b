//! One VOC label file.

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node, ParsingOptions};

use super::class_key;
use crate::domain::{PixelBox, Size};

pub struct Annotation {
    pub picture: Option<String>,
    size: Option<Size>,
    pub objects: Vec<Object>,
}

pub struct Object {
    pub class: String,
    pub bounds: PixelBox,
    pub difficult: bool,
}

impl Annotation {
    pub fn check_fits(&self, picture: Size) -> Result<()> {
        let stated = self.size.unwrap_or(picture);
        ensure!(
            stated == picture,
            "it labels a {stated} picture, but the picture is {picture}; was that resized, or turned by its EXIF tag?"
        );
        for (object, number) in self.objects.iter().zip(1..) {
            ensure!(object.bounds.clipped(picture).area() > 0.0, "object {number} lies outside its {picture} picture");
        }
        Ok(())
    }
}

pub fn parse(xml: &str) -> Result<Annotation> {
    let options = ParsingOptions { nodes_limit: 200_000, ..Default::default() };
    let document = Document::parse_with_options(xml.trim_start(), options).context("it is not well-formed XML")?;
    let root = document.root_element();
    ensure!(is(root, "annotation"), "its outer element is <{}>, where VOC has <annotation>", root.tag_name().name());
    let objects = root.children().filter(|node| is(*node, "object"));
    let objects = objects.zip(1..).map(|(node, number)| object(node).with_context(|| format!("object {number}")));
    let side = |tag: &str| {
        let digits = text(root.children().find(|child| is(*child, "size"))?, tag)?;
        // Some labellers write 0 by 0.
        digits.parse::<f32>().ok().filter(|side| *side >= 1.0).map(|side| side as usize)
    };
    let size = side("width").zip(side("height")).map(|(width, height)| Size::new(width, height));
    Ok(Annotation {
        picture: text(root, "filename").map(str::to_owned),
        size,
        objects: objects.collect::<Result<_>>()?,
    })
}

fn object(node: Node) -> Result<Object> {
    let class = class_key(text(node, "name").context("it has no <name>")?);
    let corners = node.children().find(|child| is(*child, "bndbox")).context("it has no <bndbox>")?;
    let number = |tag: &str| {
        let digits = text(corners, tag).with_context(|| format!("it has no <{tag}>"))?;
        digits
            .parse::<f32>()
            .ok()
            .filter(|value| value.abs() < 1e6)
            .with_context(|| format!("<{tag}> is `{digits}`, not a pixel number"))
    };
    let [left, top, right, bottom] = [number("xmin")?, number("ymin")?, number("xmax")?, number("ymax")?];
    ensure!(left.max(right).max(top).max(bottom) > 1.0, "its corners are shares of the picture, where VOC has pixels");
    // VOC counts pixels from 1 and includes both ends. Some tools keep corners in the order they were dragged.
    let bounds = PixelBox::new(
        (left.min(right) - 1.0).max(0.0),
        (top.min(bottom) - 1.0).max(0.0),
        left.max(right),
        top.max(bottom),
    );
    let difficult = match text(node, "difficult").map(str::to_lowercase).as_deref() {
        None | Some("0" | "false" | "unspecified") => false,
        Some("1" | "true") => true,
        Some(other) => bail!("<difficult> is `{other}`, not 0 or 1"),
    };
    Ok(Object { class, bounds, difficult })
}

fn is(node: Node, tag: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(tag)
}

fn text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.children().find(|child| is(*child, tag))?.text().map(str::trim).filter(|text| !text.is_empty())
}
