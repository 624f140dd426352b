//! CVAT's XML: one file for many pictures, which lists either images or the tracks of a video.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use roxmltree::Node;

use super::xml::{self, child, escaped, text};
use super::{Entry, Extent, Format, Object, Page, Parsed, Position, around, centred, corners, flag, number, size};
use crate::dataset::{Kind, layout};

/// Of the frames and boxes that a file only implies: ten hours at 55 frames a second.
const MAX_IMPLIED: usize = 2_000_000;

pub fn parse(file: &Path, root: Node) -> Parsed {
    let mut parsed = Parsed::new(file, Format::Cvat);
    let meta =
        |tag| child(root, "meta").into_iter().flat_map(|meta| meta.descendants()).filter(move |n| xml::is(*n, tag));
    // Tags name whole pictures, and a label with a parent is a joint of a skeleton.
    let labels = meta("label").filter(|label| text(*label, "type") != Some("tag") && text(*label, "parent").is_none());
    parsed.classes = labels.filter_map(|label| Some((text(label, "name")?.to_owned(), None))).collect();
    for image in root.children().filter(|node| xml::is(*node, "image")) {
        let Some(name) = image.attribute("name") else {
            parsed.report(Kind::BadFile, "an <image> has no name");
            continue;
        };
        let shapes = image.children().filter(|node| node.is_element() && !xml::is(*node, "tag")).zip(1..);
        let read = |(shape, number)| read_shape(&mut parsed, name, shape, shape, Position("shape", number));
        let objects = shapes.filter_map(read).collect();
        let side = |name| image.attribute(name).and_then(number);
        let (picture, size) = (Some(name.to_owned()), size(side("width"), side("height")));
        parsed.pages.push(Page { picture, size, split: subset(image), objects, ..Page::default() });
    }
    if parsed.pages.is_empty() || child(root, "track").is_some() {
        read_video(&mut parsed, root, &Video::of(meta));
    }
    parsed
}

/// What `<meta>` says of the footage.
struct Video<'a> {
    /// By task id.
    sizes: HashMap<Option<&'a str>, Option<crate::domain::Size>>,
    /// The first and last frame, where the file is of one task or job.
    span: Option<(usize, usize)>,
    step: usize,
}

impl<'a> Video<'a> {
    fn of<'input: 'a, Nodes: Iterator<Item = Node<'a, 'input>>>(meta: impl Fn(&'static str) -> Nodes) -> Self {
        let sole = |tag| match meta(tag).collect::<Vec<_>>()[..] {
            [only] => only.text().map(str::trim),
            _ => None,
        };
        let frame = |tag| sole(tag)?.parse().ok();
        let step = sole("frame_filter").and_then(|filter| filter.strip_prefix("step=")?.parse().ok());
        let sizes =
            meta("original_size").map(|node| (node.parent().and_then(|task| text(task, "id")), xml::size(node)));
        Self {
            sizes: sizes.collect(),
            span: frame("start_frame").zip(frame("stop_frame")),
            step: step.unwrap_or(1).max(1),
        }
    }
}

/// CVAT writes a track's shape for every frame; other tools write only the key frames, with straight lines between.
fn read_video(parsed: &mut Parsed, root: Node, video: &Video) {
    let mut frames = BTreeMap::new();
    let new_page = |track: Option<Node>, frame: usize| {
        let own_size = track.and_then(|track| video.sizes.get(&track.attribute("task_id")));
        let size = own_size.or(video.sizes.values().next().filter(|_| video.sizes.len() == 1)).copied().flatten();
        let picture = Some(format!("frame_{frame:06}"));
        Page { picture, size, split: track.and_then(subset), implied: true, ..Page::default() }
    };
    let mut room = MAX_IMPLIED;
    for (track, number) in root.children().filter(|node| xml::is(*node, "track")).zip(0..) {
        let position = Position("track", track.attribute("id").and_then(|id| id.parse().ok()).unwrap_or(number));
        let mut last = None::<(usize, [f64; 4])>;
        for shape in track.children().filter(Node::is_element) {
            let frame = shape.attribute("frame").and_then(|frame| frame.parse::<u32>().ok());
            let Some(frame) = parsed.checked(position, frame.context("a shape has no frame number")) else { continue };
            let (frame, before) = (frame as usize, last.take());
            let is_outside = shape.attribute("outside").and_then(flag) == Some(true);
            let Some(object) = read_shape(parsed, &format!("frame {frame}"), shape, track, position) else { continue };
            if let Some((first, from)) = before {
                for between in (first..frame).step_by(video.step).skip(1).take(room) {
                    let share = (between - first) as f64 / (frame - first) as f64;
                    let xywh = std::array::from_fn(|n| from[n] + share * (object.xywh[n] - from[n]));
                    let page = frames.entry((subset(track), between)).or_insert_with(|| new_page(Some(track), between));
                    page.objects.push(Object { xywh, class: object.class.clone(), ..object });
                    room -= 1;
                }
            }
            if !is_outside {
                last = Some((frame, object.xywh));
                let page = frames.entry((subset(track), frame)).or_insert_with(|| new_page(Some(track), frame));
                page.implied = false;
                page.objects.push(object);
            }
        }
    }
    let split = frames.keys().next().and_then(|(split, _)| *split);
    for frame in video.span.into_iter().flat_map(|(first, last)| (first..=last).step_by(video.step)).take(room) {
        frames.entry((split, frame)).or_insert_with(|| Page { split, ..new_page(None, frame) });
        room -= 1;
    }
    if room == 0 {
        return parsed.report(Kind::BadFile, format!("it implies more than {MAX_IMPLIED} frames and boxes"));
    }
    parsed.pages.extend(frames.into_values());
}

fn subset(node: Node) -> Option<&'static str> {
    layout::split_of_folder(node.attribute("subset")?)
}

/// `owner` bears the label: the shape itself, or its track.
fn read_shape(parsed: &mut Parsed, picture: &str, shape: Node, owner: Node, position: Position) -> Option<Object> {
    let read = || Ok((owner.attribute("label").context("it has no label")?, bounds(shape)?));
    let (class, bounds) = parsed.checked(format_args!("{picture}, {position}"), read())?;
    let Some((xywh, extent)) = bounds else {
        let kind = shape.tag_name().name();
        parsed.report(Kind::LeftOut, format!("{picture}, {position}: <{kind}> outlines no object, and is left out"));
        return None;
    };
    let difficult = shape.children().find(|node| node.attribute("name") == Some("difficult"));
    let difficult = difficult.and_then(|node| flag(node.text()?)) == Some(true);
    Some(Object { difficult, ..Object::new(position, class, xywh, extent) })
}

/// `None` for points, lines and the like.
fn bounds(shape: Node) -> Result<Option<([f64; 4], Extent)>> {
    let value = |name: &str| {
        let digits = shape.attribute(name).with_context(|| format!("it has no {name}"))?;
        number(digits).with_context(|| format!("{name} is `{digits}`, not a number"))
    };
    let degrees = if shape.has_attribute("rotation") { value("rotation")? } else { 0.0 };
    let (sin, cos) = (degrees.to_radians().sin().abs(), degrees.to_radians().cos().abs());
    Ok(Some(match shape.tag_name().name() {
        "box" => {
            let (x, y) = (value("xtl")?, value("ytl")?);
            let (w, h) = (value("xbr")? - x, value("ybr")? - y);
            let (wide, high) = (w.abs() * cos + h.abs() * sin, w.abs() * sin + h.abs() * cos);
            let turned = (centred(x + w / 2.0, y + h / 2.0, wide, high), Extent::Around);
            if degrees == 0.0 { ([x, y, w, h], Extent::Pixels) } else { turned }
        }
        "ellipse" => {
            let (w, h) = (2.0 * value("rx")?, 2.0 * value("ry")?);
            (centred(value("cx")?, value("cy")?, (w * cos).hypot(h * sin), (w * sin).hypot(h * cos)), Extent::Around)
        }
        "polygon" => {
            let point = |pair: &str| pair.split_once(',').and_then(|(x, y)| Some([number(x)?, number(y)?]));
            let points = shape.attribute("points").unwrap_or_default().split(';').map(point);
            let xywh = points.collect::<Option<Vec<_>>>().and_then(around);
            (xywh.context("its points are not x,y pairs parted by semicolons")?, Extent::Pixels)
        }
        "mask" => ([value("left")?, value("top")?, value("width")?, value("height")?], Extent::Pixels),
        "polyline" | "points" | "cuboid" | "skeleton" => return Ok(None),
        other => bail!("<{other}> is not a known shape"),
    }))
}

pub fn write(entries: &[Entry], classes: &[String], out: &mut impl Write) -> Result<()> {
    writeln!(out, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<annotations>\n  <version>1.1</version>")?;
    writeln!(out, "  <meta><task><size>{}</size><mode>annotation</mode><labels>", entries.len())?;
    let attributes = "<attributes><attribute><name>difficult</name><mutable>False</mutable>\
        <input_type>checkbox</input_type><default_value>false</default_value><values>false</values></attribute></attributes>";
    for class in classes {
        writeln!(out, "    <label><name>{}</name><type>any</type>{attributes}</label>", escaped(class))?;
    }
    writeln!(out, "  </labels></task></meta>")?;
    for (id, Entry { file, split, size, labels, .. }) in entries.iter().enumerate() {
        let (name, width, height) = (escaped(file), size.width, size.height);
        writeln!(out, r#"  <image id="{id}" name="{name}" subset="{split}" width="{width}" height="{height}">"#)?;
        for label in labels {
            let ([x0, y0, x1, y1], class) = (corners(label), escaped(&classes[label.class_id]));
            let difficult = if label.difficult { r#"<attribute name="difficult">true</attribute>"# } else { "" };
            let edges = format!(r#"xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}""#);
            writeln!(out, r#"    <box label="{class}" occluded="0" {edges} z_order="0">{difficult}</box>"#)?;
        }
        writeln!(out, "  </image>")?;
    }
    Ok(writeln!(out, "</annotations>")?)
}
