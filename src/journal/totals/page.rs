//! The totals as a page to print. It loads nothing, and has no script.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Html, html};
use serde::Deserialize;

use super::columns::Words;
use super::{BucketTest, Counts, HarvestTotals, Job, Row};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Ja,
}

const TITLE: Words = ["Harvest report", "収穫レポート"];
const JOB: Words = ["Field · variety · shift", "圃場 · 品種 · シフト"];
const ESTIMATES: Words = [
    "Weights and sizes are estimated from the camera's pictures. Only bucket tests are weighed.",
    "重量とサイズはカメラ画像からの推定値です。実測値はバケツテストのみです。",
];
const WATCHED: Words = [
    "Nothing was ejected. These are what the sorter would have done, and are not in the figures above.",
    "実際には除去していません。選別した場合の値で、上の集計には含まれません。",
];
const SIZES: Words = ["Share of the potatoes' weight in %, by width in mm.", "幅 (mm) ごとの、いもの重量割合 (%)。"];

impl HarvestTotals {
    pub fn to_page(&self, language: Language) -> String {
        let (watched, sorted): (Vec<_>, Vec<_>) = self.rows.iter().partition(|row| row.heading.watch_only);
        let total = Counts::sum(sorted.iter().map(|row| &row.counts));
        let mut jobs = BTreeMap::<&Job, Counts>::new();
        sorted.iter().for_each(|row| jobs.entry(&row.heading.job).or_default().add(&row.counts));
        let say = |words| language.say(words);
        let page = html! {
            (DOCTYPE)
            html lang=(say(["en", "ja"])) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (say(TITLE)) }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    h1 { (say(TITLE)) }
                    p { (self.period().as_deref().unwrap_or(say(["Nothing was recorded.", "記録がありません。"]))) }
                    @if !sorted.is_empty() {
                        dl { @for n in [1, 0, 3, 4, 5] { div { dt { (say(Counts::COLUMNS[n])) } dd { (total.cells()[n]) } } } }
                        p.note { (say(ESTIMATES)) }
                        @if jobs.len() < sorted.len() {
                            h2 { (say(["By job", "作業別"])) }
                            (language.table(None, &Counts::COLUMNS, html! {
                                @for (job, counts) in &jobs { (line(None, job, &counts.cells())) }
                            }))
                        }
                        h2 { (say(["By day", "日別"])) }
                        (language.days(&sorted))
                        h2 { (say(["Sizes", "サイズ分布"])) }
                        p.note { (say(SIZES)) }
                        .charts { @for (job, counts) in jobs.iter().filter(|(_, counts)| counts.kept_kg > 0.0) {
                            figure { figcaption { (language.name(job)) } (size_chart(counts)) }
                        } }
                    }
                    @if !self.bucket_tests.is_empty() {
                        h2 { (say(["Bucket tests", "バケツテスト"])) }
                        (language.table(Some(["Time", "日時"]), &BucketTest::COLUMNS, html! {
                            @for test in &self.bucket_tests { (test_line(test)) }
                        }))
                    }
                    @if !watched.is_empty() {
                        h2 { (say(["Watching only", "監視のみ"])) }
                        p.note { (say(WATCHED)) }
                        (language.days(&watched))
                    }
                }
            }
        };
        page.into_string()
    }

    fn period(&self) -> Option<String> {
        let of_tests = self.bucket_tests.iter().map(|test| test.date_and_time().0.to_owned());
        let dates = self.rows.iter().map(|row| row.heading.date.to_string()).chain(of_tests);
        let (first, last) = dates.clone().min().zip(dates.max())?;
        Some(if first == last { first } else { format!("{first} – {last}") })
    }
}

impl Language {
    fn say(self, words: Words) -> &'static str {
        words[self as usize]
    }

    fn name(self, job: &Job) -> String {
        if *job == Job::default() { self.say(["No job named", "作業名なし"]).to_owned() } else { job.to_string() }
    }

    fn table(self, when: Option<Words>, columns: &[Words], lines: Html) -> Html {
        html! { .wide { table {
            thead { tr {
                @if let Some(words) = when { th { (self.say(words)) } }
                th.name { (self.say(JOB)) }
                @for &words in columns { th { (self.say(words)) } }
            } }
            (lines)
        } } }
    }

    fn days(self, rows: &[&Row]) -> Html {
        let lines = html! {
            @for Row { heading, counts } in rows.iter().copied() {
                (line(Some(&heading.date.to_string()), &heading.job, &counts.cells()))
            }
            @if rows.len() > 1 { tfoot {
                @let total = Counts::sum(rows.iter().map(|row| &row.counts));
                (line(Some(self.say(["Total", "合計"])), &Job::default(), &total.cells()))
            } }
        };
        self.table(Some(["Date", "日付"]), &Counts::COLUMNS, lines)
    }
}

fn line(when: Option<&str>, job: &Job, cells: &[String]) -> Html {
    html! { tr {
        @if let Some(when) = when { td { (when) } }
        td.name { (job) }
        @for cell in cells { td { (cell) } }
    } }
}

fn test_line(test: &BucketTest) -> Html {
    let (date, time) = test.date_and_time();
    line(Some(&format!("{date} {time}")), &test.job, &test.cells())
}

/// Each bar stands between its class's two limits.
fn size_chart(counts: &Counts) -> Html {
    const PITCH: usize = 22;
    const FLOOR: f64 = 94.0;
    let (most_kg, width) =
        (counts.sizes.iter().fold(0.0, |most, class| class.kg.max(most)), PITCH * counts.sizes.len());
    html! { svg viewBox={ "0 0 " (width) " 110" } role="img" {
        @for (n, class) in counts.sizes.iter().enumerate() {
            @let (x, height) = (n * PITCH, (80.0 * class.kg / most_kg).round());
            @let pct = (100.0 * class.kg / counts.kept_kg).round();
            rect x=(x + 1) y=(FLOOR - height) width=(PITCH - 2) height=(height) {}
            @if pct > 0.0 { text x=(x + PITCH / 2) y=(FLOOR - height - 3.0) { (pct as u32) } }
            @if n > 0 { text x=(x) y=(FLOOR + 12.0) { (class.from_mm) } }
        }
        line x1="0" y1=(FLOOR) x2=(width) y2=(FLOOR) stroke="#111" {}
    } }
}
