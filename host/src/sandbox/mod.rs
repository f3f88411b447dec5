//! Loads policies and calls them under limits.
