use super::Config;

const REFERENCE: &str = include_str!("../../configs/reference-rig.toml");

fn error_after(edits: &[(&str, &str)]) -> String {
    let text = edits.iter().fold(REFERENCE.to_owned(), |text, (old, new)| text.replacen(old, new, 1));
    format!("{:#}", Config::parse(&text).unwrap_err())
}

#[test]
fn the_reference_rig_is_the_default() {
    assert_eq!(Config::parse(REFERENCE).unwrap().control(), Config::default().control());
}

#[test]
fn each_mistake_is_named_with_its_cure() {
    let cases = [
        ("pitch_mm =", "pich_mm =", "unknown key `pich_mm`; the nearest known one is `pitch_mm`"),
        ("[ejector]", "[ejektor]", "the nearest known one is `ejector`"),
        ("[belt]", "[belt]\nfps = 30", "`fps` belongs under `[camera]`"),
        ("\"down\"", "\"dwon\"", "the nearest is `down`"),
        ("version = 1", "version = 2\ncolour = true", "its `version` is 2, and this program reads version 1"),
        ("version = 1", "", "must start with `version = 1`"),
        ("end_mm =", "# end_mm =", "it lacks `belt.end_mm`"),
        ("\"balanced\"", "\"thorugh\"", "the nearest is `thorough`"),
        ("nozzles = 32", "nozzles = -3", "expected a whole number"),
        ("\"640x480\"", "\"640\"", "`640` is not a size"),
        ("mm_per_px = 1.4", "mm_per_px = 1.0", "the picture shows only -48 to 592 mm"),
        ("masked_nozzles = []", "masked_nozzles = [32]", "names nozzle 32, but they are numbered 0 to 31"),
        ("max_speed_mm_s = 2100", "max_speed_mm_s = 4000", "highest speed that this rig can sort at is 2222 mm/s"),
        ("fps = 55", "fps = 5", "fewer than three looks. The highest speed that this rig can sort at is 1111 mm/s"),
    ];
    for (old, new, expected) in cases {
        let error = error_after(&[(old, new)]);
        assert!(error.contains(expected), "{new}: {error}");
    }
}

#[test]
fn all_values_out_of_range_are_named_at_once_with_their_lines() {
    let error = error_after(&[("force_n = 6", "force_n = nan"), ("\"balanced\"", "101")]);
    let line = |key| 1 + REFERENCE.lines().position(|line| line.starts_with(key)).unwrap();
    assert!(error.contains(&format!("line {}: `ejector.force_n` is NaN", line("force_n"))), "{error}");
    assert!(error.contains(&format!("line {}: `sorting.sensitivity` is 101", line("sensitivity"))), "{error}");
}
