//! A day's harvest in virtual time: headland stops, pickers' hands, dips in air pressure, dusk, and then the lamps.

use std::collections::BTreeMap;
use std::fmt;

use potato_sorter::control::{Condition, Settings, State};
use potato_sorter::sim::dice::Dice;
use potato_sorter::sim::{Score, SimulatorSettings};

use crate::field::Field;

/// In shares of the day.
const DUSK: f32 = 0.7;
const LAMPS_ON: f32 = 0.93;
const LONGEST_ROW_S: f32 = 300.0;

pub struct Day {
    pub headlands: u32,
    pub air_dips: u32,
    pub states: Vec<(u64, State)>,
    pub score: Score,
}

pub fn harvest(rig: &Settings, rod_web: bool, seed: u64, seconds: f32) -> Day {
    let simulator =
        SimulatorSettings { seed, rod_web, stops_per_minute: 0.5, hands_per_minute: 6.0, ..Default::default() };
    let (mut field, mut dice) = (Field::new(rig, &simulator), Dice::new(seed, 99));
    let row_s = LONGEST_ROW_S.min(seconds / 4.0) as u32;
    let (mut headlands, mut air_dips, mut air_back_s) = (0, 0, 0);
    for second in 0..seconds as u32 {
        if second % row_s == row_s / 2 {
            field.sorter.harvester.stop_belt_for(dice.between(0.1, 0.3) * row_s as f32);
            headlands += 1;
        }
        if second % row_s == row_s / 4 {
            (air_back_s, air_dips) = (second + 1 + dice.below(3) as u32, air_dips + 1);
        }
        field.sorter.harvester.inputs.air_low = second < air_back_s;
        let time = second as f32 / seconds;
        field.optics.light = if (DUSK..LAMPS_ON).contains(&time) { (LAMPS_ON - time) / (LAMPS_ON - DUSK) } else { 1.0 };
        field.run(1.0);
    }
    Day { headlands, air_dips, score: field.sorter.harvester.score(), states: field.states }
}

impl Day {
    /// It must have met what it is meant to bear, never have faulted, and end up sorting.
    pub fn check(&self) -> Result<(), &'static str> {
        let times = |wanted: State| self.states.iter().filter(|&&(_, state)| state == wanted).count();
        let is_armed = |&(_, state): &(u64, State)| matches!(state, State::Armed | State::Paused(_));
        let rules = [
            (self.states.iter().skip(1).all(is_armed), "the sorter needed arming again"),
            (self.states.last().is_some_and(|&(_, state)| state == State::Armed), "it did not end up sorting"),
            (times(State::Paused(Condition::LowAir)) == self.air_dips as usize, "a dip in the air did not pause it"),
            (times(State::Paused(Condition::DarkPicture)) > 0, "darkness did not pause it"),
            (self.score.potatoes.ejected_pct().is_some_and(|pct| pct < 0.2), "it lost too much crop"),
            (self.score.impurities.ejected_pct().is_some_and(|pct| pct > 70.0), "it removed too little"),
        ];
        rules.into_iter().try_for_each(|(holds, failure)| if holds { Ok(()) } else { Err(failure) })
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut spent = BTreeMap::<String, (u32, f64)>::new();
        for [(from_us, state), (to_us, _)] in self.states.array_windows() {
            let (times, seconds) = spent.entry(format!("{state:?}")).or_default();
            (*times, *seconds) = (*times + 1, *seconds + (to_us - from_us) as f64 / 1e6);
        }
        let [loss, removal] =
            [self.score.potatoes, self.score.impurities].map(|tally| tally.ejected_pct().unwrap_or(0.0));
        write!(f, "{} headlands, {} air dips; loss {loss:.3}%, removal {removal:.1}%", self.headlands, self.air_dips)?;
        spent.iter().try_for_each(|(state, (times, seconds))| write!(f, "\n  {state}: {times} times, {seconds:.0} s"))
    }
}
