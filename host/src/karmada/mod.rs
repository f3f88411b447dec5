//! Fails Karmada bindings over when their tolerations run out.
