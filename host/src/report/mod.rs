//! Shows a plan to people.
