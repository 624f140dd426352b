use serde::{Deserialize, Serialize};

/// What the sorter does with objects of a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Keep,
    Eject,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    pub role: Role,
}

impl Class {
    /// A class with its usual role: clods and stones are ejected, and anything else is kept.
    pub fn named(name: &str) -> Self {
        let impurity = ["clod", "stone"].iter().any(|known| name.eq_ignore_ascii_case(known));
        Self { name: name.to_owned(), role: if impurity { Role::Eject } else { Role::Keep } }
    }

    /// Potato, clod and stone, in that order.
    pub fn harvest() -> Vec<Self> {
        ["potato", "clod", "stone"].map(Self::named).into()
    }
}
