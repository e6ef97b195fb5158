//! One node of a hierarchy, or one row of a skeleton.

use alloc::string::String;

use crate::limits::MAX_LABEL_CHARS;
use crate::{Bounds, Json};

/// An element with bounds. Its other attributes are read on demand, since few are ever shown.
pub struct Element<J> {
    /// Where it is on the screen.
    pub bounds: Bounds,
    /// How many nodes enclose it.
    pub depth: usize,
    /// The object that holds its attributes.
    pub attributes: J,
}

impl<J: Json> Element<J> {
    /// The attributes that can hold what was typed into a password field.
    pub const SECRET_KEYS: [&'static str; 4] = ["text", "value", "label", "sublabel"];

    /// Whether `attributes` describe a password field, on Android or iOS.
    pub fn is_password(attributes: &J) -> bool {
        let is_secure = |key| {
            attributes.text(key, MAX_LABEL_CHARS).is_some_and(|class| {
                class.ends_with("SecureTextField") || class == "securetextfield"
            })
        };
        attributes.flag("password") || ["class", "className", "role"].into_iter().any(is_secure)
    }

    /// Its text, or else its description. A password field's text is never given.
    pub fn text(&self) -> Option<String> {
        let typed = (!Self::is_password(&self.attributes)).then(|| self.first(&Self::SECRET_KEYS));
        typed.flatten().or_else(|| self.first(&["content-desc", "contentDescription", "hint"]))
    }

    /// Its resource id.
    pub fn id(&self) -> Option<String> {
        self.first(&["resource-id", "resourceId", "elementId"])
    }

    /// Its class.
    pub fn class(&self) -> Option<String> {
        self.first(&["class", "className", "role"])
    }

    /// What a user can do with it.
    pub fn actions(&self) -> impl Iterator<Item = Action> {
        Action::ALL.into_iter().filter(|action| self.offers(*action))
    }

    /// Whether a user can do `action` with it.
    pub fn offers(&self, action: Action) -> bool {
        let node = &self.attributes;
        if node.field("affordances").is_some() {
            return node.entries("affordances", 16).any(|listed| listed.is(action.name()));
        }
        match action {
            Action::Tap => node.flag("clickable") || node.has("role", "button"),
            Action::LongPress => node.flag("long-clickable"),
            Action::Scroll => node.flag("scrollable"),
            Action::Toggle => node.flag("checkable"),
            Action::Input => self.class().is_some_and(|class| {
                let endings = ["EditText", "AutoCompleteTextView", "TextField", "SearchField"];
                endings.into_iter().any(|ending| class.ends_with(ending))
            }),
        }
    }

    fn first(&self, keys: &[&'static str]) -> Option<String> {
        keys.iter().find_map(|key| self.attributes.text(key, MAX_LABEL_CHARS))
    }
}

/// Something that a user can do with an element: a skeleton's "affordance".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Tap it.
    Tap,
    /// Press and hold it.
    LongPress,
    /// Type into it.
    Input,
    /// Scroll it.
    Scroll,
    /// Switch it on or off.
    Toggle,
}

impl Action {
    const ALL: [Self; 5] = [Self::Tap, Self::LongPress, Self::Input, Self::Scroll, Self::Toggle];

    /// Its name in a skeleton row.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tap => "tap",
            Self::LongPress => "long-press",
            Self::Input => "input",
            Self::Scroll => "scroll",
            Self::Toggle => "toggle",
        }
    }
}
