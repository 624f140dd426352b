//! What VOC and CVAT share.

use anyhow::{Context, Result};
use roxmltree::{Document, Node};

pub fn parse(text: &str) -> Result<Document<'_>> {
    Document::parse(text.trim_start()).context("it is not well-formed XML")
}

pub fn is(node: Node, tag: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(tag)
}

pub fn child<'a, 'input>(node: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    node.children().find(|child| is(*child, tag))
}

/// Of the first child with this tag, unless it is blank.
pub fn text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    child(node, tag)?.text().map(str::trim).filter(|text| !text.is_empty())
}

/// The `<width>` and `<height>` in an element.
pub fn size(node: Node) -> Option<crate::domain::Size> {
    let side = |tag| text(node, tag).and_then(super::number);
    super::size(side("width"), side("height"))
}

pub fn escaped(text: &str) -> String {
    maud::html!((text)).into_string()
}
