//! A plain recording: a folder of CSV files, read as a stream so that a whole shift needs no more memory than a minute.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::table::Table;
use crate::control::MAX_OBJECTS_PER_LOOK;
use crate::domain::{Class, ClassScores, Detection, PixelBox, Size};

const ENCODER: &str = "encoder.csv";
const FRAMES: &str = "frames.csv";
const DETECTIONS: &str = "detections.csv";
/// Times stay exact in an `f64` up to here, which is 285 years.
const LATEST_US: u64 = 1 << 53;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncoderReading {
    pub time_us: u64,
    pub counter: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Their classes are [`Class::harvest`].
    Detections(Vec<Detection>),
    Picture(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedFrame {
    pub number: u64,
    pub exposure_us: u64,
    /// Nothing of the frame is known before this.
    pub ready_us: u64,
    pub content: Content,
}

pub struct Recording {
    folder: PathBuf,
    encoder: Table,
    frames: Table,
    detections: Option<Detections>,
    last_reading_us: Option<u64>,
    /// Number and ready time.
    last_frame: Option<(u64, u64)>,
}

impl Recording {
    /// `picture` is the size of the rig's pictures, which every box must fit.
    pub fn open(folder: &Path, picture: Size) -> Result<Self> {
        ensure!(
            folder.is_dir(),
            "{} is not a folder; a recording is one with encoder.csv and frames.csv",
            folder.display()
        );
        let detections = folder.join(DETECTIONS);
        Ok(Self {
            folder: folder.to_owned(),
            encoder: Table::open(&folder.join(ENCODER), &["time_us", "ticks"], 0)?,
            frames: Table::open(&folder.join(FRAMES), &["frame", "exposure_us", "ready_us", "image"], 1)?,
            detections: detections.exists().then(|| Detections::open(&detections, picture)).transpose()?,
            last_reading_us: None,
            last_frame: None,
        })
    }

    pub fn has_detections(&self) -> bool {
        self.detections.is_some()
    }

    /// Whether `path` is one of the recording's own tables.
    pub fn owns(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().ok();
        real(path).is_some_and(|path| {
            [ENCODER, FRAMES, DETECTIONS].iter().any(|name| real(&self.folder.join(name)).as_ref() == Some(&path))
        })
    }

    pub fn next_reading(&mut self) -> Result<Option<EncoderReading>> {
        let reading = self.encoder.next(|row| {
            let time_us = row.whole(0, LATEST_US)?;
            if let Some(last_us) = self.last_reading_us.filter(|&last_us| time_us < last_us) {
                return Err(
                    row.bad_cell(0, format_args!("no earlier than the row above ({last_us}); sort the rows by time"))
                );
            }
            Ok(EncoderReading { time_us, counter: row.whole(1, u32::MAX.into())? as u32 })
        })?;
        self.last_reading_us = reading.map(|reading| reading.time_us).or(self.last_reading_us);
        ensure!(self.last_reading_us.is_some(), "{} has no readings", self.folder.join(ENCODER).display());
        Ok(reading)
    }

    pub fn next_frame(&mut self) -> Result<Option<RecordedFrame>> {
        let frame = self.frames.next(|row| {
            let (number, exposure_us, ready_us) =
                (row.whole(0, LATEST_US)?, row.whole(1, LATEST_US)?, row.whole(2, LATEST_US)?);
            if ready_us < exposure_us {
                return Err(row.bad_cell(2, format_args!("no earlier than `exposure_us` ({exposure_us})")));
            }
            if let Some((last, last_us)) =
                self.last_frame.filter(|&(last, last_us)| number <= last || ready_us < last_us)
            {
                return Err(row.error(format_args!(
                    "frame {number}, ready at {ready_us}, follows frame {last}, ready at {last_us}; both must rise"
                )));
            }
            let content = match row.text(3)? {
                _ if self.detections.is_some() => Content::Detections(Vec::new()),
                "" => return Err(row.bad_cell(3, "a picture's path, as there is no detections.csv")),
                image => Content::Picture(self.folder.join(image.replace('\\', "/"))),
            };
            Ok(RecordedFrame { number, exposure_us, ready_us, content })
        })?;
        let Some(mut frame) = frame else { return Ok(None) };
        self.last_frame = Some((frame.number, frame.ready_us));
        if let Some(detections) = &mut self.detections {
            frame.content = Content::Detections(detections.of_frame(frame.number)?);
        }
        Ok(Some(frame))
    }

    /// Reads what no frame has called for, so that rows out of order at the end do not go unnoticed.
    pub fn finish(mut self) -> Result<()> {
        self.detections.as_mut().map_or(Ok(()), |detections| detections.of_frame(u64::MAX).map(drop))
    }
}

struct Detections {
    table: Table,
    classes: Vec<Class>,
    picture: Size,
    /// The row that has been read but not yet asked for, with its frame.
    next: Option<(u64, Detection)>,
}

impl Detections {
    fn open(path: &Path, picture: Size) -> Result<Self> {
        let table = Table::open(path, &["frame", "x0", "y0", "x1", "y1", "class", "score"], 0)?;
        let mut detections = Self { table, classes: Class::harvest(), picture, next: None };
        detections.next = detections.read(0)?;
        Ok(detections)
    }

    /// Passes over the rows of frames that frames.csv leaves out.
    fn of_frame(&mut self, number: u64) -> Result<Vec<Detection>> {
        let mut found = Vec::new();
        while let Some((frame, detection)) = self.next.take_if(|&mut (frame, _)| frame <= number) {
            found.extend((frame == number).then_some(detection));
            if found.len() > MAX_OBJECTS_PER_LOOK {
                return Err(self
                    .table
                    .error(format_args!("frame {frame} has over {MAX_OBJECTS_PER_LOOK} detections, the limit")));
            }
            self.next = self.read(frame)?;
        }
        Ok(found)
    }

    fn read(&mut self, last_frame: u64) -> Result<Option<(u64, Detection)>> {
        self.table.next(|row| {
            let frame = row.whole(0, LATEST_US)?;
            if frame < last_frame {
                return Err(
                    row.bad_cell(0, format_args!("no lower than the row above ({last_frame}); sort the rows by frame"))
                );
            }
            let bounds = PixelBox::new(row.number(1)?, row.number(2)?, row.number(3)?, row.number(4)?);
            let (x, y) = bounds.centre();
            if bounds.width() < 0.0 || bounds.height() < 0.0 {
                return Err(row.error("the box ends before it starts; x1 and y1 are its far edges, not its size"));
            }
            if !(0.0..=self.picture.width as f32).contains(&x) || !(0.0..=self.picture.height as f32).contains(&y) {
                return Err(
                    row.error(format_args!("the box lies outside a picture of {}; check `camera.size`", self.picture))
                );
            }
            let name = row.text(5)?;
            let class_id = self.classes.iter().position(|class| class.name.eq_ignore_ascii_case(name));
            let class_id = class_id.ok_or_else(|| row.bad_cell(5, "potato, clod or stone"))?;
            let score = Some(row.number(6)?).filter(|score| (0.0..=1.0).contains(score));
            let score = score.ok_or_else(|| row.bad_cell(6, "from 0 to 1"))?;
            Ok((frame, Detection { bounds, class_id, score, class_scores: ClassScores::new() }))
        })
    }
}
